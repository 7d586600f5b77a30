package sqlconn

import (
	"strconv"
	"strings"
)

const serverQuery = "SHOW VARIABLES WHERE variable_name IN ('version', 'lower_case_table_names', 'max_allowed_packet')"

// IdentityQuery gives one value that tells servers apart, whatever their addresses. It is cheap, and no setting of
// the session changes it. MariaDB, which has no server_uuid, passes over the comment.
const IdentityQuery = "SELECT CAST(CONCAT_WS(':', HEX(@@hostname), @@port, HEX(@@datadir) " +
	"/*!50700 , HEX(@@server_uuid) */) AS BINARY) LIMIT 1"

// Server holds facts about a server, as of the login.
type Server struct {
	Version   string // such as "8.4.2" or "10.11.6-MariaDB-log"
	FoldsCase bool   // it compares schema and table names without regard to case
	MaxPacket int    // the most bytes that a statement may take

	identity string
}

func newServer(variables [][]string) Server {
	value := map[string]string{}
	for _, row := range variables {
		value[strings.ToLower(row[0])] = row[1]
	}
	maxPacket, _ := strconv.Atoi(value["max_allowed_packet"])
	return Server{
		Version:   value["version"],
		FoldsCase: value["lower_case_table_names"] != "0",
		MaxPacket: maxPacket,
	}
}

// IsMariaDB reports whether the server is MariaDB.
func (s Server) IsMariaDB() bool { return strings.Contains(s.Version, "MariaDB") }

// Identity returns the server's answer to [IdentityQuery].
func (s Server) Identity() string { return s.identity }

// Same reports whether two connections have reached one server, by whatever addresses.
func (s Server) Same(other Server) bool { return s.identity == other.identity }

// AtLeast reports whether the server's version number is the given one or later.
func (s Server) AtLeast(major, minor, patch int) bool {
	number, _, _ := strings.Cut(s.Version, "-")
	parts := append(strings.Split(number, "."), "0", "0")
	for i, want := range []int{major, minor, patch} {
		have, _ := strconv.Atoi(parts[i])
		if have != want {
			return have > want
		}
	}
	return true
}

package dump

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/sqlconn"
)

// Position is a place between two transactions in a log. It is a plain value, cheap to copy and to advance.
type Position struct {
	File   string
	Offset uint64
	// ServerID and Created tell File from a file of the same name on another server, or after a reset of the log.
	// Either is 0 while it is not known.
	ServerID, Created uint32

	// ByGTID says that the GTIDs decide where to go on. File and Offset are then for information.
	ByGTID bool
	gtids  gtids
}

// gtids is a set, and a run of transactions on top of it. Most transactions only lengthen the run.
type gtids struct {
	set         string
	source      string // "uuid:", "uuid:tag:", or MariaDB's "domain-server-"
	first, last uint64
}

func (g gtids) with(source string, number uint64) gtids {
	if source == g.source && number == g.last+1 {
		g.last = number
		return g
	}
	return gtids{set: g.String(), source: source, first: number, last: number}
}

func (g gtids) String() string {
	if g.source == "" {
		return g.set
	}
	if strings.HasSuffix(g.source, ":") {
		set, err := mysql.ParseMysqlGTIDSet(g.set)
		run := fmt.Sprintf("%s%d-%d", g.source, g.first, g.last)
		if err != nil || set.Update(run) != nil {
			return g.set + "," + run // The server will say what is wrong with it.
		}
		return set.String()
	}
	// MariaDB keeps the last transaction of each domain.
	domain, _, _ := strings.Cut(g.source, "-")
	kept := slices.DeleteFunc(strings.Split(g.set, ","), func(gtid string) bool {
		return gtid == "" || strings.HasPrefix(gtid, domain+"-")
	})
	kept = append(kept, g.source+strconv.FormatUint(g.last, 10))
	slices.Sort(kept)
	return strings.Join(kept, ",")
}

// ParsePosition reads FILE:OFFSET, a MySQL GTID set, or a MariaDB GTID position.
func ParsePosition(text string) (Position, error) {
	compact := strings.Join(strings.Fields(text), "")
	if set, err := mysql.ParseMysqlGTIDSet(compact); err == nil && compact != "" {
		return Position{ByGTID: true, gtids: gtids{set: set.String()}}, nil
	}
	if _, err := mysql.ParseMariadbGTIDSet(compact); err == nil && compact != "" {
		return Position{ByGTID: true, gtids: gtids{set: compact}}, nil
	}
	file, digits, _ := strings.Cut(strings.TrimSpace(text), ":")
	offset, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || offset < firstOffset || fileNumber(file) == 0 {
		return Position{}, fmt.Errorf("%q is no position; write FILE:OFFSET as in binlog.000012:157, or a GTID set",
			text)
	}
	return Position{File: file, Offset: offset}, nil
}

// GTIDs returns the transactions up to the position, as the server writes them.
func (p Position) GTIDs() string { return p.gtids.String() }

// String returns the position as ParsePosition reads it.
func (p Position) String() string {
	if set := p.GTIDs(); p.ByGTID && set != "" {
		return set
	}
	return p.File + ":" + strconv.FormatUint(p.Offset, 10)
}

// Before compares two places in the files of one server.
func (p Position) Before(q Position) bool {
	if p.File == q.File {
		return p.Offset < q.Offset
	}
	return fileNumber(p.File) < fileNumber(q.File)
}

// InFile returns the position without its GTIDs.
func (p Position) InFile() Position {
	p.ByGTID, p.gtids = false, gtids{}
	return p
}

func fileNumber(file string) uint64 {
	number, _ := strconv.ParseUint(file[strings.LastIndexByte(file, '.')+1:], 10, 64)
	return number
}

type storedPosition struct {
	File     string  `json:"file,omitempty"`
	Offset   uint64  `json:"offset,omitempty"`
	ServerID uint32  `json:"server_id,omitempty"`
	Created  uint32  `json:"created,omitempty"`
	GTIDs    *string `json:"gtids,omitempty"`
}

// MarshalJSON keeps all that is needed to go on from the position.
func (p Position) MarshalJSON() ([]byte, error) {
	stored := storedPosition{File: p.File, Offset: p.Offset, ServerID: p.ServerID, Created: p.Created}
	if p.ByGTID {
		stored.GTIDs = new(p.GTIDs())
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Position) UnmarshalJSON(text []byte) error {
	var stored storedPosition
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	*p = Position{File: stored.File, Offset: stored.Offset, ServerID: stored.ServerID, Created: stored.Created}
	if stored.GTIDs != nil {
		p.ByGTID, p.gtids.set = true, *stored.GTIDs
	}
	return nil
}

// ErrNoLog is a server without a binary log.
var ErrNoLog = errors.New("the source keeps no binary log; start it with --log-bin")

// status returns the file, the offset, and the schemas that are logged and that are not.
func status(ctx context.Context, conn *sqlconn.Conn) ([]string, error) {
	show := "SHOW MASTER STATUS"
	if !conn.Server().IsMariaDB() && conn.Server().AtLeast(8, 2, 0) {
		show = "SHOW BINARY LOG STATUS"
	}
	rows, err := conn.Query(ctx, show)
	if len(rows) == 0 {
		return nil, cmp.Or(err, ErrNoLog)
	}
	return rows[0], nil
}

// Filter returns a test of whether a server logs the changes in a schema.
func Filter(ctx context.Context, conn *sqlconn.Conn) (logged func(schema string) bool, err error) {
	row, err := status(ctx, conn)
	return func(schema string) bool {
		if row[2] != "" {
			return slices.Contains(strings.Split(row[2], ","), schema)
		}
		return !slices.Contains(strings.Split(row[3], ","), schema)
	}, err
}

// End returns the end of a server's log. Its GTIDs match its offset only while nothing commits.
func End(ctx context.Context, conn *sqlconn.Conn) (Position, error) {
	place, err := status(ctx, conn)
	if err != nil {
		return Position{}, err
	}
	facts := "SELECT @@server_id, @@global.gtid_mode, @@global.gtid_executed"
	if conn.Server().IsMariaDB() {
		facts = "SELECT @@server_id, 'ON', @@global.gtid_binlog_pos"
	}
	rows, err := conn.Query(ctx, facts)
	if err != nil {
		return Position{}, err
	}
	offset, badOffset := strconv.ParseUint(place[1], 10, 64)
	serverID, badID := strconv.ParseUint(rows[0][0], 10, 32)
	end := Position{File: place[0], Offset: offset, ServerID: uint32(serverID), ByGTID: rows[0][1] == "ON"}
	if end.ByGTID {
		end.gtids.set = strings.ReplaceAll(rows[0][2], "\n", "")
	}
	return end, cmp.Or(badOffset, badID)
}

// Files returns the start of each file that a server's log still has, oldest first.
func Files(ctx context.Context, conn *sqlconn.Conn) ([]Position, error) {
	rows, err := conn.Query(ctx, "SHOW BINARY LOGS")
	files := make([]Position, len(rows))
	for i, row := range rows {
		files[i] = Position{File: row[0], Offset: firstOffset}
	}
	return files, err
}

// sequences returns the last sequence number of each domain in a MariaDB position.
func sequences(position string) map[uint32]uint64 {
	last := map[uint32]uint64{}
	for text := range strings.SplitSeq(position, ",") {
		if gtid, err := mysql.ParseMariadbGTID(text); err == nil && text != "" {
			last[gtid.DomainID] = gtid.SequenceNumber
		}
	}
	return last
}

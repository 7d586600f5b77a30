package rewrite

import (
	"encoding/hex"
	"fmt"
	"regexp"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/state"
)

// textVariable carries routed text to a PREPARE that took its own from a variable.
const textVariable = "@tableroute_sql"

// fragments is MariaDB's form for events that do not fit in one packet.
var fragments = regexp.MustCompile(`^(@\w+)\s*,\s*(@\w+)$`)

// arguments reads and writes what PREPARE, EXECUTE IMMEDIATE and BINLOG take: a literal, or the target's variables.
type arguments struct {
	conn   *state.Conn
	server *lookup.Server
}

func (s *Session) arguments() arguments { return arguments{s.conn, s.server} }

// statement returns the statement that an argument holds, in the client's charset.
// It is empty for NULL and for a broken literal, which the target refuses.
func (a arguments) statement(argument []byte, literal bool) ([]byte, error) {
	switch {
	case literal && a.conn.Dialect.IsTerminated(argument):
		return a.conn.Dialect.Unquote(argument), nil
	case literal && argument[0] != '$':
		return nil, nil
	case a.server.Offline():
		return nil, fmt.Errorf("%w: the statement's text is in a variable, which only a server can read",
			ErrStatementNotUnderstood)
	}
	return a.server.Text(argument)
}

// holding returns an argument that holds a statement. Only a variable can hold any bytes.
func (a arguments) holding(statement []byte, literal bool) ([]byte, error) {
	if literal {
		return a.conn.Dialect.AppendString(nil, statement), nil
	}
	return []byte(" " + textVariable + " "),
		a.server.Run("SET " + textVariable + " = X'" + hex.EncodeToString(statement) + "'")
}

func (a arguments) prepareAgain(name, text string) error {
	argument, err := a.holding([]byte(text), a.server.Offline())
	if err != nil {
		return err
	}
	prepare, err := a.conn.Encode("PREPARE " + sqltext.Identifier(name) + " FROM ")
	if err != nil {
		return err
	}
	return a.server.Run(string(prepare) + string(argument))
}

// events returns a BINLOG statement's base64 text, and the variables that held it, if any.
func (a arguments) events(argument []byte, literal bool) (encoded []byte, variables [][]byte, err error) {
	if literal && a.conn.Dialect.IsTerminated(argument) {
		return a.conn.Dialect.Unquote(argument), nil, nil
	}
	match := fragments.FindSubmatch(argument)
	if match == nil || a.server.Offline() {
		return nil, nil, fmt.Errorf("%w: BINLOG takes one string or, on a MariaDB target, two variables",
			ErrStatementNotUnderstood)
	}
	for _, variable := range match[1:] {
		value, err := a.server.Values(string(variable))
		if err != nil {
			return nil, nil, err
		}
		encoded = append(encoded, value[0]...)
	}
	return encoded, match[1:], nil
}

// storeFragments puts routed events in variables of their own, so that they can never be routed
// twice, and returns their names. The client's are cleared, as BINLOG would have done.
func (a arguments) storeFragments(routed []byte, variables [][]byte) ([]byte, error) {
	half := len(routed) / 2
	for i, fragment := range [][]byte{routed[:half], routed[half:]} {
		set := fmt.Sprintf("SET %s = NULL, @tableroute_fragment_%d = '%s'", variables[i], i, fragment)
		if err := a.server.Run(set); err != nil {
			return nil, err
		}
	}
	return []byte(" @tableroute_fragment_0, @tableroute_fragment_1"), nil
}

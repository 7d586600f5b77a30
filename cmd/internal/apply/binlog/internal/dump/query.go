package dump

import (
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/internal/binlogevent"
)

// Query is a logged statement, with the session in which it ran.
type Query struct {
	binlogevent.Session
	SQL, Schema string
	Time        time.Time
	// ErrorCode is set for a statement that failed on the source after it had changed something.
	ErrorCode uint16
}

// IsQuery reports whether the event holds a statement.
func (e Event) IsQuery() bool {
	return e.Type() == replication.QUERY_EVENT || e.Type() == replication.MARIADB_QUERY_COMPRESSED_EVENT
}

// Query decodes a statement.
func (e Event) Query() (Query, error) {
	decoded, err := e.statement()
	if err != nil {
		return Query{}, err
	}
	session := decoded.Session()
	return Query{
		Session: session, SQL: string(decoded.SQL), Schema: string(decoded.Schema), ErrorCode: decoded.ErrorCode,
		Time: time.Unix(int64(e.Seconds()), 0).Add(session.Fraction),
	}, nil
}

func (e Event) statement() (binlogevent.Query, error) {
	event, err := binlogevent.Parse(e, false)
	if err != nil {
		return binlogevent.Query{}, broken(err)
	}
	query, err := event.Query()
	return query, broken(err)
}

// Recover turns a read past the end of an event into ErrBroken. go-mysql's decoders check no lengths.
// It must be deferred.
func Recover(err *error, event Event) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: a %s is malformed: %v", ErrBroken, event.Type(), cause)
	}
}

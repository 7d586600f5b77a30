package dump

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// Query is a logged statement, with the session in which it ran.
type Query struct {
	SQL, Schema string
	Time        time.Time
	// ErrorCode is set for a statement that failed on the source after it had changed something.
	ErrorCode uint16

	SQLMode uint64
	// These are the ids of collations.
	Client, Connection, Server uint16
	// TimeZone is empty if the statement did not use it.
	TimeZone                       string
	AutoIncrement, AutoIncrementAt uint16 // auto_increment_increment and _offset
	NoForeignKeyChecks             bool
	NoConstraintChecks             bool // MariaDB's check_constraint_checks is off
	IfExists                       bool // MariaDB's sql_if_exists
	// ExplicitTimestamps is explicit_defaults_for_timestamp as MariaDB logs it, and ImplicitTimestamps its
	// opposite as MySQL does, which is only where it matters.
	ExplicitTimestamps, ImplicitTimestamps bool
	// Tentative marks the start or the rollback of MariaDB's two-phase ALTER. Only its commit counts.
	Tentative bool
}

// The codes of a query's status variables.
const (
	statusFlags              = 0
	statusSQLMode            = 1
	statusAutoIncrement      = 3
	statusCharsets           = 4
	statusTimeZone           = 5
	statusCatalog            = 6
	statusMicroseconds       = 13
	statusInvoker            = 11
	statusSchemas            = 12
	statusExplicitTimestamps = 16
	statusMariaMicroseconds  = 128
	statusMariaAlterPhase    = 130

	flagNoConstraintChecks = 1 << 15
	flagExplicitTimestamps = 1 << 24
	flagNoForeignKeyChecks = 1 << 26
	flagIfExists           = 1 << 28

	phaseStart    = 2
	phaseRollback = 8

	maxListedSchemas = 16
)

// statusSizes gives the widths of the variables that have a fixed one.
var statusSizes = map[byte]int{
	statusFlags: 4, statusSQLMode: 8, statusAutoIncrement: 4, statusCharsets: 6, 7: 2, 8: 2, 9: 8, 10: 4,
	statusMicroseconds: 3, statusExplicitTimestamps: 1, 17: 8, 18: 2, 19: 1, 20: 1,
	statusMariaMicroseconds: 3, 129: 8, statusMariaAlterPhase: 1,
}

// IsQuery reports whether the event holds a statement.
func (e Event) IsQuery() bool {
	return e.Type() == replication.QUERY_EVENT || e.Type() == replication.MARIADB_QUERY_COMPRESSED_EVENT
}

// Query decodes a statement.
func (e Event) Query() (query Query, err error) {
	defer Recover(&err, e)
	decoded, err := e.statement()
	if err != nil {
		return query, err
	}
	query = Query{
		SQL: string(decoded.Query), Schema: string(decoded.Schema), ErrorCode: decoded.ErrorCode,
		Time: time.Unix(int64(e.Seconds()), 0), AutoIncrement: 1, AutoIncrementAt: 1,
	}
	query.readStatus(decoded.StatusVars)
	return query, nil
}

func (e Event) statement() (decoded replication.QueryEvent, err error) {
	err = decoded.Decode(e.Body())
	if err == nil && e.Type() == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		decoded.Query, err = mysql.DecompressMariadbData(decoded.Query)
	}
	return decoded, broken(err)
}

// readStatus stops at the first unknown code, as the servers do: a variable does not give its own length.
func (q *Query) readStatus(status []byte) {
	for len(status) > 0 {
		code, value := status[0], status[1:]
		size, known := statusSize(code, value)
		if !known {
			return
		}
		q.set(code, value[:size])
		if code == statusMariaAlterPhase {
			return // Its length varies, and nothing that matters comes after it.
		}
		status = value[size:]
	}
}

func statusSize(code byte, value []byte) (size int, known bool) {
	switch code {
	case statusTimeZone, statusCatalog:
		return 1 + int(value[0]), true
	case statusInvoker:
		user := 1 + int(value[0])
		return user + 1 + int(value[user]), true
	case statusSchemas:
		size = 1
		for i := 0; value[0] <= maxListedSchemas && i < int(value[0]); i++ {
			size += bytes.IndexByte(value[size:], 0) + 1
		}
		return size, true
	}
	size, known = statusSizes[code]
	return size, known
}

func (q *Query) set(code byte, value []byte) {
	word := func(i int) uint16 { return binary.LittleEndian.Uint16(value[2*i:]) }
	switch code {
	case statusFlags:
		flags := binary.LittleEndian.Uint32(value)
		q.NoForeignKeyChecks, q.NoConstraintChecks = flags&flagNoForeignKeyChecks != 0, flags&flagNoConstraintChecks != 0
		q.ExplicitTimestamps, q.IfExists = flags&flagExplicitTimestamps != 0, flags&flagIfExists != 0
	case statusSQLMode:
		q.SQLMode = binary.LittleEndian.Uint64(value)
	case statusAutoIncrement:
		q.AutoIncrement, q.AutoIncrementAt = word(0), word(1)
	case statusCharsets:
		q.Client, q.Connection, q.Server = word(0), word(1), word(2)
	case statusTimeZone:
		q.TimeZone = string(value[1:])
	case statusMicroseconds, statusMariaMicroseconds:
		q.Time = q.Time.Add(time.Duration(mysql.FixedLengthInt(value)) * time.Microsecond)
	case statusExplicitTimestamps:
		q.ImplicitTimestamps = value[0] == 0
	case statusMariaAlterPhase:
		q.Tentative = value[0]&(phaseStart|phaseRollback) != 0
	}
}

// Recover turns a read past the end of an event into ErrBroken. go-mysql's decoders check no lengths.
// It must be deferred.
func Recover(err *error, event Event) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: a %s is malformed: %v", ErrBroken, event.Type(), cause)
	}
}

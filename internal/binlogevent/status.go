package binlogevent

import (
	"slices"
	"time"
)

// Session is the state of the connection on which a logged statement ran, from its event's status variables.
type Session struct {
	SQLMode uint64
	// These are ids of collations, and 0 if the event does not say.
	Client, Connection, Server uint16
	// TimeZone is empty if the statement did not use it.
	TimeZone string
	// Fraction is to be added to the event's timestamp.
	Fraction                       time.Duration
	AutoIncrement, AutoIncrementAt uint16 // auto_increment_increment and _offset

	NoForeignKeyChecks bool
	NoConstraintChecks bool // MariaDB's check_constraint_checks is off
	IfExists           bool // MariaDB's sql_if_exists
	// ExplicitTimestamps is explicit_defaults_for_timestamp as MariaDB logs it, and ImplicitTimestamps its
	// opposite as MySQL does, which is only where it matters.
	ExplicitTimestamps, ImplicitTimestamps bool
	// Tentative marks the start or the rollback of MariaDB's two-phase ALTER.
	Tentative bool
}

// status is the status variables of a Query event.
type status struct {
	session Session

	raw   []byte
	flags []byte // the session's options, within raw; nil if there are none
	// raw[schemasStart:schemasEnd] is the value of statusSchemas, if there is one.
	schemasStart, schemasEnd int
}

// The codes of the variables. Those from 128 up are MariaDB's.
const (
	statusFlags               = 0
	statusSQLMode             = 1
	statusAutoIncrement       = 3
	statusCharset             = 4
	statusTimeZone            = 5
	statusCatalog             = 6
	statusInvoker             = 11
	statusSchemas             = 12
	statusMicroseconds        = 13
	statusExplicitTimestamps  = 16
	statusMariaDBMicroseconds = 128
	statusAlterPhase          = 130
)

const (
	flagNoConstraintChecks = 1 << 15
	flagExplicitTimestamps = 1 << 24
	flagNoForeignKeyChecks = 1 << 26
	flagIfExists           = 1 << 28

	phaseStart    = 2
	phaseRollback = 8

	maxListedSchemas = 16
	// tooManySchemas in place of the count means that any schema may be touched.
	tooManySchemas = 254
)

// statusSizes gives the width of the other variables that can come before the ones read here.
var statusSizes = [256]uint8{7: 2, 8: 2, 9: 8, 10: 4, 17: 8, 18: 2, 19: 1, 20: 1, 129: 8}

func decodeStatus(raw []byte) (status, error) {
	s := status{raw: raw, session: Session{AutoIncrement: 1, AutoIncrementAt: 1}}
	c := cursor{rest: raw}
	for more := true; more && len(c.rest) > 0; {
		more = s.read(&c)
	}
	return s, c.err("a status variable")
}

// read takes one variable, and reports whether another can be found after it. As the
// servers do, it stops at an unknown code, since a variable does not give its own length.
func (s *status) read(c *cursor) bool {
	session := &s.session
	switch code := c.fixed(1); code {
	case statusFlags:
		s.flags = c.take(4)
		session.setFlags((&cursor{rest: s.flags}).fixed(4))
	case statusSQLMode:
		session.SQLMode = c.fixed(8)
	case statusAutoIncrement:
		session.AutoIncrement, session.AutoIncrementAt = uint16(c.fixed(2)), uint16(c.fixed(2))
	case statusCharset:
		session.Client, session.Connection, session.Server = uint16(c.fixed(2)), uint16(c.fixed(2)), uint16(c.fixed(2))
	case statusTimeZone:
		session.TimeZone = string(c.counted())
	case statusCatalog:
		c.counted()
	case statusInvoker:
		c.counted()
		c.counted()
	case statusSchemas:
		s.schemasStart = len(s.raw) - len(c.rest)
		c.schemaList()
		s.schemasEnd = len(s.raw) - len(c.rest)
	case statusMicroseconds, statusMariaDBMicroseconds:
		session.Fraction = time.Duration(c.fixed(3)) * time.Microsecond
	case statusExplicitTimestamps:
		session.ImplicitTimestamps = c.fixed(1) == 0
	case statusAlterPhase:
		session.Tentative = c.fixed(1)&(phaseStart|phaseRollback) != 0
		return false // its length varies, and nothing that matters comes after it
	default:
		c.take(uint64(statusSizes[code]))
		return statusSizes[code] != 0
	}
	return true
}

func (s *Session) setFlags(flags uint64) {
	s.NoForeignKeyChecks, s.NoConstraintChecks = flags&flagNoForeignKeyChecks != 0, flags&flagNoConstraintChecks != 0
	s.ExplicitTimestamps, s.IfExists = flags&flagExplicitTimestamps != 0, flags&flagIfExists != 0
}

func (c *cursor) schemaList() {
	if count := c.fixed(1); count <= maxListedSchemas {
		for range count {
			c.terminated()
		}
	}
}

// withoutSchemas replaces the list of schemas that the statement touched, which
// holds source names. Only replicas with one worker per schema read it; they
// then run the statement alone, which is right wherever its tables went.
func (s status) withoutSchemas() []byte {
	if s.schemasEnd == 0 {
		return s.raw
	}
	return slices.Concat(s.raw[:s.schemasStart], []byte{tooManySchemas}, s.raw[s.schemasEnd:])
}

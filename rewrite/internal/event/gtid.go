package event

import "fmt"

// GTID names a transaction on every server that it reaches. The zero GTID is an anonymous transaction.
type GTID struct {
	UUID [16]byte // MySQL
	Tag  string   // MySQL 8.3 and later

	MariaDB        bool
	Domain, Server uint32

	Sequence uint64
}

// The flags of MariaDB's GTID event.
const (
	gtidStandalone    = 1
	gtidTransactional = 4
)

// Origin returns the GTID as the servers print it, up to its sequence number.
func (g GTID) Origin() string {
	if g.MariaDB {
		return fmt.Sprintf("%d-%d-", g.Domain, g.Server)
	}
	u := g.UUID
	origin := fmt.Sprintf("%x-%x-%x-%x-%x:", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
	if g.Tag != "" {
		origin += g.Tag + ":"
	}
	return origin
}

// String returns the GTID as the servers print it.
func (g GTID) String() string { return fmt.Sprint(g.Origin(), g.Sequence) }

// GTID decodes any of the events that start a transaction. opens reports that
// the event also stands for BEGIN, which only MariaDB's can.
func (e Event) GTID() (id GTID, opens bool, err error) {
	c := cursor{rest: e.body()}
	switch e.Type() {
	case TypeGTID:
		c.take(1) // flags
		copy(id.UUID[:], c.take(16))
		id.Sequence = c.fixed(8)
	case TypeTaggedGTID:
		if id, err = c.taggedGTID(); err != nil {
			return GTID{}, false, err
		}
	case TypeMariaDBGTID:
		id = GTID{MariaDB: true, Server: e.Server()}
		id.Sequence = c.fixed(8)
		id.Domain = uint32(c.fixed(4))
		opens = c.fixed(1)&gtidStandalone == 0
	}
	return id, opens, c.err("GTID")
}

// CanRollBack reports whether e is a MariaDB GTID event that vouches that all of its transaction can be undone.
func (e Event) CanRollBack() bool {
	c := cursor{rest: e.body()}
	c.take(8 + 4) // sequence, domain
	return e.Type() == TypeMariaDBGTID && c.fixed(1)&(gtidStandalone|gtidTransactional) == gtidTransactional
}

// taggedGTID reads the first four fields of a message of MySQL's serialization library.
func (c *cursor) taggedGTID() (GTID, error) {
	var id GTID
	c.varlen() // format version
	c.varlen() // size
	c.varlen() // last field that a reader must know
	ordered := c.varlen() == 0
	c.varlen() // flags
	ordered = c.varlen() == 1 && ordered
	for i := range id.UUID {
		id.UUID[i] = byte(c.varlen())
	}
	ordered = c.varlen() == 2 && ordered
	id.Sequence = c.varlen() >> 1 // the low bit is the sign
	ordered = c.varlen() == 3 && ordered
	id.Tag = string(c.take(c.varlen()))
	if !ordered {
		return GTID{}, fmt.Errorf("%w: tagged GTID lacks a field", ErrMalformed)
	}
	return id, nil
}

package binlogevent

import (
	"encoding/binary"
	"fmt"
)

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
	gtidDDL           = 32

	gtidFlagsOffset = 8 + 4 // after the sequence number and the domain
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
		id, err = c.taggedGTID()
		if err != nil {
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
	c.take(gtidFlagsOffset)
	return e.Type() == TypeMariaDBGTID && c.fixed(1)&(gtidStandalone|gtidTransactional|gtidDDL) == gtidTransactional
}

// Opening returns a MariaDB GTID event, which must decode without error, as one that also stands for BEGIN.
func (e Event) Opening() Event {
	opening := e.Clone()
	opening.body()[gtidFlagsOffset] &^= gtidStandalone
	opening.seal()
	return opening
}

// Isolated returns a MySQL GTID event for another transaction, which comes just before e's. Its logical
// clock is unset, so a replica with parallel workers runs nothing beside it. It is anonymous if e is.
func (e Event) Isolated(uuid [16]byte, sequence uint64) Event {
	const mayHaveStatements, logicalClock = 1, 2
	kind := TypeGTID
	if e.Type() == TypeAnonymousGTID {
		kind, uuid, sequence = TypeAnonymousGTID, [16]byte{}, 0
	}
	body := binary.LittleEndian.AppendUint64(append([]byte{mayHaveStatements}, uuid[:]...), sequence)
	body = append(append(body, logicalClock), make([]byte, 8+8)...)
	if old := e.body(); e.Type() != TypeTaggedGTID && len(old) > len(body) {
		body = append(body, old[len(body):]...) // commit times and server versions
	}
	isolated := e.with(kind, body)
	isolated.setEnd(e.Start())
	return isolated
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

package wire

import "github.com/go-mysql-org/go-mysql/mysql"

// trackSchema is SESSION_TRACK_SCHEMA, the kind of state change that names the default schema.
const trackSchema = 1

// OK is an OK packet, or the EOF packet that does its job after rows.
type OK struct {
	AffectedRows, InsertID uint64
	Status, Warnings       uint16

	header byte
	legacy bool   // an EOF packet, which has only warnings and status
	tail   []byte // the message and the state changes, still encoded
}

// ParseOK decodes an OK packet, or an EOF packet in the style that capabilities select.
func ParseOK(payload []byte, capabilities Capabilities) (OK, error) {
	c := cursor{rest: payload}
	ok := OK{header: c.uint8()}
	switch {
	case ok.header == mysql.EOF_HEADER && (!capabilities.Has(mysql.CLIENT_DEPRECATE_EOF) || len(c.rest) == 4):
		ok.legacy, ok.Warnings, ok.Status = true, c.uint16(), c.uint16()
	case ok.header == mysql.EOF_HEADER || ok.header == mysql.OK_HEADER:
		ok.AffectedRows, ok.InsertID, ok.Status, ok.Warnings = c.varInt(), c.varInt(), c.uint16(), c.uint16()
	default:
		c.fail()
	}
	ok.tail = c.takeRest()
	return ok, c.err("expected an OK or EOF packet")
}

// Append encodes the packet in the style in which it was parsed.
func (ok *OK) Append(b []byte) []byte {
	b = append(b, ok.header)
	if ok.legacy {
		b = appendUint16(appendUint16(b, ok.Warnings), ok.Status)
	} else {
		b = appendVarInt(appendVarInt(b, ok.AffectedRows), ok.InsertID)
		b = appendUint16(appendUint16(b, ok.Status), ok.Warnings)
	}
	return append(b, ok.tail...)
}

// Message returns the text for people, such as "Rows matched: 1  Changed: 1  Warnings: 0". Servers send it with its
// length, although the protocol's manual does not say so.
func (ok *OK) Message() string {
	c := cursor{rest: ok.tail}
	return string(c.varString())
}

// TracksSchema reports whether the packet announces a default schema.
// It and SetTrackedSchema are only for connections with CLIENT_SESSION_TRACK.
func (ok *OK) TracksSchema() bool {
	if ok.Status&mysql.SERVER_SESSION_STATE_CHANGED == 0 {
		return false
	}
	_, changes := ok.splitTail()
	for changes.more() {
		if kind, _ := changes.uint8(), changes.varString(); kind == trackSchema {
			return true
		}
	}
	return false
}

// SetTrackedSchema announces schema as the default, in place of any other. An EOF packet has no room for it.
func (ok *OK) SetTrackedSchema(schema []byte) {
	if ok.legacy {
		return
	}
	message, changes := ok.splitTail()
	announcement := appendVarString([]byte{trackSchema}, appendVarString(nil, schema))
	var encoded []byte
	for changes.more() {
		kind, data := changes.uint8(), changes.varString()
		if kind == trackSchema {
			encoded, announcement = append(encoded, announcement...), nil
		} else {
			encoded = appendVarString(append(encoded, kind), data)
		}
	}
	ok.Status |= mysql.SERVER_SESSION_STATE_CHANGED
	ok.tail = appendVarString(appendVarString(nil, message), append(encoded, announcement...))
}

func (ok *OK) splitTail() (message []byte, changes cursor) {
	c := cursor{rest: ok.tail}
	return c.varString(), cursor{rest: c.varString()}
}

// MoveTo copies what the packet aliases into storage, which it returns, so that the packet outlives its payload.
func (ok *OK) MoveTo(storage []byte) []byte {
	ok.tail = append(storage[:0], ok.tail...)
	return ok.tail
}

package wire

import (
	"math"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	loginFillerSize = 23
	tlsRequestSize  = 4 + 4 + 1 + loginFillerSize
)

// Login is a client's answer to the greeting (HandshakeResponse41), or its COM_CHANGE_USER.
type Login struct {
	Capabilities Capabilities
	MaxPacket    uint32
	Collation    uint16 // 0 if a COM_CHANGE_USER has none
	User         []byte
	AuthResponse []byte
	Schema       []byte
	Plugin       []byte
	Attributes   []byte // still encoded
	ZstdLevel    uint8  // 0 if none was given
}

// IsTLSRequest reports whether the answer to a greeting asks to start TLS.
func IsTLSRequest(payload []byte) bool {
	c := cursor{rest: payload}
	return len(payload) == tlsRequestSize && Capabilities(c.uint32()).Has(mysql.CLIENT_SSL)
}

// ParseLogin decodes the answer to a greeting.
func ParseLogin(payload []byte) (Login, error) {
	c := cursor{rest: payload}
	l := Login{Capabilities: Capabilities(c.uint32()), MaxPacket: c.uint32(), Collation: uint16(c.uint8())}
	c.take(loginFillerSize) // holds MariaDB's extended capabilities
	l.User = c.nulString()
	if l.Capabilities.Has(mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) {
		l.AuthResponse = c.varString()
	} else {
		l.AuthResponse = c.shortString()
	}
	if l.Capabilities.Has(mysql.CLIENT_CONNECT_WITH_DB) {
		l.Schema = c.lastString()
	}
	l.readTail(&c)
	if l.Capabilities.Has(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM) && c.more() {
		l.ZstdLevel = c.uint8()
	}
	if !l.Capabilities.Has(mysql.CLIENT_PROTOCOL_41) {
		c.fail()
	}
	return l, c.err("not the login of a MySQL 4.1 or later client")
}

// ParseChangeUser decodes a COM_CHANGE_USER.
func ParseChangeUser(payload []byte, capabilities Capabilities) (Login, error) {
	c := cursor{rest: payload}
	c.expect(mysql.COM_CHANGE_USER)
	l := Login{Capabilities: capabilities, User: c.nulString(), AuthResponse: c.shortString(), Schema: c.nulString()}
	if c.more() {
		l.Collation = c.uint16()
	}
	l.readTail(&c)
	return l, c.err("COM_CHANGE_USER")
}

func (l *Login) readTail(c *cursor) {
	if l.Capabilities.Has(mysql.CLIENT_PLUGIN_AUTH) {
		l.Plugin = c.lastString()
	}
	if l.Capabilities.Has(mysql.CLIENT_CONNECT_ATTRS) && c.more() {
		l.Attributes = c.varString()
	}
}

// AppendTLSRequest encodes the packet that precedes the TLS handshake.
func (l *Login) AppendTLSRequest(b []byte) []byte {
	b = appendUint32(appendUint32(b, uint32(l.Capabilities)), l.MaxPacket)
	return append(append(b, byte(l.Collation)), make([]byte, loginFillerSize)...)
}

// Append encodes the answer to a greeting.
func (l *Login) Append(b []byte) []byte {
	b = appendNulString(l.AppendTLSRequest(b), l.User)
	if l.Capabilities.Has(mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) {
		b = appendVarString(b, l.AuthResponse)
	} else {
		b = l.appendShortResponse(b)
	}
	if l.Capabilities.Has(mysql.CLIENT_CONNECT_WITH_DB) {
		b = appendNulString(b, l.Schema)
	}
	b = l.appendTail(b)
	if l.Capabilities.Has(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM) {
		b = append(b, l.ZstdLevel)
	}
	return b
}

// AppendChangeUser encodes a COM_CHANGE_USER.
func (l *Login) AppendChangeUser(b []byte) []byte {
	b = appendNulString(append(b, mysql.COM_CHANGE_USER), l.User)
	b = appendNulString(l.appendShortResponse(b), l.Schema)
	return l.appendTail(appendUint16(b, l.Collation))
}

// appendShortResponse cuts a response that does not fit, which fails the login but keeps the fields after it in place.
func (l *Login) appendShortResponse(b []byte) []byte {
	response := l.AuthResponse[:min(len(l.AuthResponse), math.MaxUint8)]
	return append(append(b, byte(len(response))), response...)
}

func (l *Login) appendTail(b []byte) []byte {
	if l.Capabilities.Has(mysql.CLIENT_PLUGIN_AUTH) {
		b = appendNulString(b, l.Plugin)
	}
	if l.Capabilities.Has(mysql.CLIENT_CONNECT_ATTRS) {
		b = appendVarString(b, l.Attributes)
	}
	return b
}

// NextFactorHeader starts a request for another factor, which is laid out like an authentication switch.
const NextFactorHeader = 0x02

// ParseAuthSwitch decodes an AuthSwitchRequest or an AuthNextFactor.
func ParseAuthSwitch(payload []byte) (plugin string, data []byte, err error) {
	c := cursor{rest: payload}
	if !c.skipIf(NextFactorHeader) {
		c.expect(mysql.EOF_HEADER)
	}
	plugin, data = string(c.lastString()), c.takeRest()
	return plugin, data, c.err("authentication switch")
}

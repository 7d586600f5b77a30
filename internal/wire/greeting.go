package wire

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	nonceSize      = 20
	nonceFirstPart = 8
)

// Greeting is the server's first packet (HandshakeV10).
type Greeting struct {
	ServerVersion string
	ConnectionID  uint32
	Capabilities  Capabilities
	Collation     uint8
	Status        uint16
	AuthData      []byte // the nonce and, as a rule, a NUL
	Plugin        string
}

// ParseGreeting decodes a greeting of protocol 4.1 or later. The result does not alias payload.
// MariaDB's extended capabilities are dropped: they change how results are framed.
func ParseGreeting(payload []byte) (Greeting, error) {
	c := cursor{rest: payload}
	c.expect(mysql.ClassicProtocolVersion)
	g := Greeting{ServerVersion: string(c.nulString()), ConnectionID: c.uint32()}
	first := c.take(nonceFirstPart)
	c.take(1)
	g.Capabilities = Capabilities(c.uint16())
	g.Collation, g.Status = c.uint8(), c.uint16()
	g.Capabilities |= Capabilities(c.uint16()) << 16
	length := max(c.uint8(), nonceSize+1)
	c.take(10)
	g.AuthData = slices.Concat(first, c.take(uint64(length-nonceFirstPart)))
	g.Plugin = string(c.lastString())
	if !g.Capabilities.Has(mysql.CLIENT_PROTOCOL_41) {
		c.fail()
	}
	return g, c.err("not the greeting of a MySQL 4.1 or later server")
}

// Append encodes a greeting that was parsed.
func (g *Greeting) Append(b []byte) []byte {
	b = appendNulString(append(b, mysql.ClassicProtocolVersion), []byte(g.ServerVersion))
	b = appendNulString(appendUint32(b, g.ConnectionID), g.AuthData[:nonceFirstPart])
	b = append(appendUint16(b, uint16(g.Capabilities)), g.Collation)
	b = appendUint16(appendUint16(b, g.Status), uint16(g.Capabilities>>16))
	b = append(b, byte(len(g.AuthData)))
	b = append(b, make([]byte, 10)...)
	return appendNulString(append(b, g.AuthData[nonceFirstPart:]...), []byte(g.Plugin))
}

// Nonce returns the challenge in the data of a greeting or an authentication switch.
func Nonce(authData []byte) []byte { return authData[:min(len(authData), nonceSize)] }

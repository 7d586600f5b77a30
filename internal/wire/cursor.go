package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Capabilities is a set of mysql.CLIENT_* flags.
type Capabilities uint32

// Has reports whether flag is set.
func (c Capabilities) Has(flag uint32) bool { return uint32(c)&flag != 0 }

// cursor reads the protocol's basic types. Reading past the end yields zero
// values and marks the cursor, so a decoder checks once, when it has finished.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() { c.rest, c.failed = nil, true }

func (c *cursor) more() bool { return len(c.rest) > 0 }

func (c *cursor) err(message string) error {
	if c.failed {
		return fmt.Errorf("%w: %s", ErrMalformed, message)
	}
	return nil
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.fail()
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) takeRest() []byte { return c.take(uint64(len(c.rest))) }

// since returns what was read after the cursor stood at mark.
func (c *cursor) since(mark []byte) []byte { return mark[:len(mark)-len(c.rest)] }

// skipIf consumes the next byte if it is b.
func (c *cursor) skipIf(b byte) bool {
	if !c.more() || c.rest[0] != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) expect(b byte) {
	if !c.skipIf(b) {
		c.fail()
	}
}

func (c *cursor) fixedInt(size uint64) (n uint64) {
	for i, b := range c.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (c *cursor) uint8() uint8   { return uint8(c.fixedInt(1)) }
func (c *cursor) uint16() uint16 { return uint16(c.fixedInt(2)) }
func (c *cursor) uint32() uint32 { return uint32(c.fixedInt(4)) }

// varInt reads a length-encoded integer.
func (c *cursor) varInt() uint64 {
	switch first := c.uint8(); first {
	case 0xfc:
		return c.fixedInt(2)
	case 0xfd:
		return c.fixedInt(3)
	case 0xfe:
		return c.fixedInt(8)
	case nullValue, 0xff:
		c.fail()
		return 0
	default:
		return uint64(first)
	}
}

// varString reads a length-encoded string.
func (c *cursor) varString() []byte { return c.take(c.varInt()) }

// shortString reads a string with a length of one byte.
func (c *cursor) shortString() []byte { return c.take(uint64(c.uint8())) }

// nulString reads up to a NUL.
func (c *cursor) nulString() []byte {
	if bytes.IndexByte(c.rest, 0) < 0 {
		c.fail()
	}
	return c.lastString()
}

// lastString reads up to a NUL, which some peers leave out at the end of a packet.
func (c *cursor) lastString() (text []byte) {
	text, c.rest, _ = bytes.Cut(c.rest, []byte{0})
	return text[:len(text):len(text)]
}

func appendUint16(b []byte, n uint16) []byte { return binary.LittleEndian.AppendUint16(b, n) }
func appendUint32(b []byte, n uint32) []byte { return binary.LittleEndian.AppendUint32(b, n) }
func appendVarInt(b []byte, n uint64) []byte { return mysql.AppendLengthEncodedInteger(b, n) }

func appendVarString(b, text []byte) []byte {
	return append(appendVarInt(b, uint64(len(text))), text...)
}

func appendNulString(b, text []byte) []byte { return append(append(b, text...), 0) }

package binlogevent

import (
	"bytes"
	"fmt"
	"math/bits"
)

// cursor reads fields off the front of a body. Short input is an ordinary
// result: from then on every read gives zero, and err reports it.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) err(what string) error {
	if c.short {
		return fmt.Errorf("%w: %s is cut short", ErrMalformed, what)
	}
	return nil
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	field := c.rest[:n:n]
	c.rest = c.rest[n:]
	return field
}

// fixed reads a little-endian integer of up to eight bytes.
func (c *cursor) fixed(size uint64) uint64 {
	var value uint64
	for i, b := range c.take(size) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

// counted reads a string after its one-byte length.
func (c *cursor) counted() []byte { return c.take(c.fixed(1)) }

// terminated reads a string and the NUL after it.
func (c *cursor) terminated() []byte {
	field, rest, found := bytes.Cut(c.rest, []byte{0})
	c.rest, c.short = rest, c.short || !found
	return field
}

// packed reads the client protocol's length-encoded integer.
func (c *cursor) packed() uint64 {
	switch first := c.fixed(1); first {
	case 0xfc:
		return c.fixed(2)
	case 0xfd:
		return c.fixed(3)
	case 0xfe:
		return c.fixed(8)
	default:
		return first
	}
}

// varlen reads an unsigned integer of MySQL's serialization library, where the
// low one bits of the first byte count the bytes that follow.
func (c *cursor) varlen() uint64 {
	first := c.fixed(1)
	more := uint64(bits.TrailingZeros8(^uint8(first)))
	if more == 8 {
		return c.fixed(8)
	}
	return (first | c.fixed(more)<<8) >> (more + 1)
}

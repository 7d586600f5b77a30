package transport

import (
	"slices"

	"github.com/tableroute/tableroute/internal/wire"
)

// directSize is the size from which a system call of its own is cheaper than a copy.
const directSize = 32 << 10

// WritePacket queues the concatenation of pieces as one packet, in as many frames as it takes.
// Large pieces are sent from where they lie. The caller must Flush.
func (c *Conn) WritePacket(pieces ...[]byte) error {
	left := 0
	for _, piece := range pieces {
		left += len(piece)
	}
	var piece []byte
	for {
		length := min(left, wire.MaxFrame)
		if err := c.writeHeader(length); err != nil {
			return err
		}
		for room := length; room > 0; {
			if len(piece) == 0 {
				piece, pieces = pieces[0], pieces[1:]
			}
			n := min(room, len(piece))
			if err := c.write(piece[:n]); err != nil {
				return err
			}
			piece, room = piece[n:], room-n
		}
		if length < wire.MaxFrame {
			return nil
		}
		left -= length
	}
}

// Send writes a packet and flushes.
func (c *Conn) Send(pieces ...[]byte) error {
	if err := c.WritePacket(pieces...); err != nil {
		return err
	}
	return c.Flush()
}

// Flush sends what is queued.
func (c *Conn) Flush() error {
	queued := c.out.bytes[:c.pending]
	c.pending = 0
	return c.transmit(queued)
}

func (c *Conn) writeHeader(length int) error {
	header, err := c.reserve(headerSize)
	if err != nil {
		return err
	}
	putLength(header, length)
	header[3] = c.sequence
	c.sequence++
	return nil
}

func (c *Conn) write(p []byte) error {
	if len(p) < directSize {
		room, err := c.reserve(len(p))
		copy(room, p)
		return err
	}
	if err := c.Flush(); err != nil {
		return err
	}
	return c.transmit(p)
}

// reserve extends the queue by n bytes, fewer than directSize, and returns them.
func (c *Conn) reserve(n int) ([]byte, error) {
	if c.pending+n > len(c.out.bytes) {
		if len(c.out.bytes) < bulkSize {
			c.out.grow(max(c.out.nextSize(), c.pending+n), c.out.bytes[:c.pending])
		} else if err := c.Flush(); err != nil {
			return nil, err
		}
	}
	c.pending += n
	return c.out.bytes[c.pending-n : c.pending], nil
}

// transmit sends p in portions, so that a slow peer can be told from a stalled one.
func (c *Conn) transmit(p []byte) error {
	for portion := range slices.Chunk(p, bulkSize) {
		c.spend(len(portion))
		var err error
		if c.compression != nil {
			err = c.transmitCompressed(portion)
		} else {
			err = c.writeDue(portion)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeDue writes to the stream under the limit on stalls.
func (c *Conn) writeDue(p []byte) error {
	c.operations.Add(1)
	n, err := c.stream.Write(p)
	c.operations.Add(1)
	c.sent.Add(uint64(n))
	if err != nil {
		return c.failure(err)
	}
	return nil
}

package transport

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
)

// Await waits for the first byte of a packet. Unlike other waits, it is never taken for a stall.
// A peer that has closed the connection yields [io.EOF].
func (c *Conn) Await() error {
	if c.start < c.end {
		return nil
	}
	c.start, c.end = 0, 0
	if err := c.flushPartner(); err != nil {
		return err
	}
	c.rejoinLoop()
	if c.compression != nil {
		return c.compression.await()
	}
	n, err := c.read(c.freeInput())
	c.end = n
	return err
}

// Buffered returns how many bytes are received and unread.
func (c *Conn) Buffered() int { return c.end - c.start }

// ReadPacket returns the next payload, joined from as many frames as it takes.
// The caller may change it, and may use it until the next read or Trim.
func (c *Conn) ReadPacket() ([]byte, error) {
	for size := 0; ; {
		length, err := c.readHeader(size)
		if err != nil {
			return nil, err
		}
		if size+length > c.limit {
			return nil, c.Blame(fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, c.limit))
		}
		if size == 0 {
			c.start += headerSize
		} else { // close the gap that the header leaves in the payload
			at := c.start + size
			c.end = at + copy(c.in.bytes[at:], c.in.bytes[at+headerSize:c.end])
		}
		size += length
		if err := c.fill(size); err != nil {
			return nil, err
		}
		if length < wire.MaxFrame {
			c.start += size
			return c.in.bytes[c.start-size : c.start : c.start], nil
		}
	}
}

// readHeader checks the frame header that lies offset bytes into the unread input, and returns the frame's length.
func (c *Conn) readHeader(offset int) (int, error) {
	if err := c.fill(offset + headerSize); err != nil {
		return 0, err
	}
	header := c.in.bytes[c.start+offset:]
	length, sequence := frameLength(header), header[3]
	if c.compression != nil {
		c.sequence = c.compression.sequence
		return length, nil
	}
	if sequence != c.sequence && !c.isPartingError(offset, length) {
		return 0, c.Blame(fmt.Errorf("%w: got number %d, want %d", ErrOutOfOrder, sequence, c.sequence))
	}
	c.sequence = sequence + 1
	return length, nil
}

// isPartingError recognises the error that a server sends out of turn as it hangs up.
func (c *Conn) isPartingError(offset, length int) bool {
	return c.peer == Server && offset == 0 && length > 0 &&
		c.fill(headerSize+1) == nil && c.in.bytes[c.start+headerSize] == mysql.ERR_HEADER
}

func putLength(header []byte, length int) {
	header[0], header[1], header[2] = byte(length), byte(length>>8), byte(length>>16)
}

func frameLength(header []byte) int {
	return int(header[0]) | int(header[1])<<8 | int(header[2])<<16
}

// fill receives until n bytes are unread.
func (c *Conn) fill(n int) error {
	for c.end-c.start < n {
		if err := c.flushPartner(); err != nil { // time spent on the partner is no stall of this peer
			return err
		}
		c.makeRoom(n)
		if err := c.receive(); err != nil {
			return c.cutShort(err, c.start < c.end)
		}
	}
	return nil
}

// makeRoom arranges for n unread bytes to fit. It goes back to the start of the buffer as soon as that
// copies less than was consumed, since every page that a stream reaches in a large buffer stays resident.
func (c *Conn) makeRoom(n int) {
	unread := c.in.bytes[c.start:c.end]
	if c.end == len(c.in.bytes) { // the last receive filled the buffer, so more is likely to follow
		n = max(n, c.in.nextSize())
	}
	switch {
	case n > len(c.in.bytes):
		c.in.grow(n, unread)
	case len(unread) <= c.start || c.start+n > len(c.in.bytes):
		copy(c.in.bytes, unread)
	default:
		return
	}
	c.start, c.end = 0, len(unread)
}

func (c *Conn) flushPartner() error {
	if c.partner == nil {
		return nil
	}
	return c.partner.Flush()
}

// receive adds to the unread input, from a peer that ought to be sending.
func (c *Conn) receive() error {
	if c.compression != nil {
		return c.receiveCompressed()
	}
	n, err := c.readDue(c.freeInput())
	c.end += n
	return err
}

func (c *Conn) freeInput() []byte { return c.in.bytes[c.end:min(len(c.in.bytes), c.end+bulkSize)] }

// readDue is read under the limit on stalls.
func (c *Conn) readDue(p []byte) (int, error) {
	c.operations.Add(1)
	n, err := c.read(p[:min(len(p), bulkSize)])
	c.operations.Add(1)
	return n, err
}

// read returns some bytes of the stream, or an error.
func (c *Conn) read(p []byte) (int, error) {
	for {
		n, err := c.stream.Read(p)
		if n > 0 {
			c.received.Add(uint64(n))
			c.spend(n)
			return n, nil
		}
		if err = c.runPeriodicCheck(err); err != nil {
			return 0, c.failure(err)
		}
	}
}

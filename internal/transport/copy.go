package transport

import "github.com/tableroute/tableroute/internal/wire"

// CopyRows streams the rows of a result to dst in constant memory.
// It leaves the packet that ends them unread. After an error dst may be in the middle of a
// frame, so nothing more may be written to it.
func (c *Conn) CopyRows(dst *Conn) error { return c.copyUntil(dst, wire.FrameEndsRows) }

// CopyUpload streams the file of a LOAD DATA LOCAL to dst in constant memory.
// It leaves the empty packet that ends it unread.
func (c *Conn) CopyUpload(dst *Conn) error {
	return c.copyUntil(dst, func(length int, _ byte) bool { return length == 0 })
}

// copyUntil renumbers frames where they lie and writes each run of them at once.
func (c *Conn) copyUntil(dst *Conn, isEnd func(length int, first byte) bool) error {
	continued := false // the next frame belongs to the packet before it
	for {
		if err := c.fillFrameStart(); err != nil {
			return err
		}
		received, run := c.in.bytes[c.start:c.end], 0
		for startsFrame(received, run) {
			frame := received[run:]
			length, first := frameLength(frame), byte(0)
			if length > 0 {
				first = frame[headerSize]
			}
			if !continued && isEnd(length, first) {
				return c.copyBytes(dst, run)
			}
			if frame[3] != c.sequence && c.compression == nil {
				return c.Blame(ErrOutOfOrder)
			}
			frame[3] = dst.sequence
			c.sequence++
			dst.sequence++
			continued = length == wire.MaxFrame
			run += headerSize + length
		}
		if err := c.copyBytes(dst, run); err != nil {
			return err
		}
	}
}

// startsFrame reports whether b holds a header at offset, and the first byte of the payload if it has one.
func startsFrame(b []byte, offset int) bool {
	left := len(b) - offset
	return left > headerSize || left == headerSize && frameLength(b[offset:]) == 0
}

func (c *Conn) fillFrameStart() error {
	if err := c.fill(headerSize); err != nil {
		return err
	}
	return c.fill(headerSize + min(1, frameLength(c.in.bytes[c.start:])))
}

// copyBytes passes on the next n bytes, which need not have arrived yet.
func (c *Conn) copyBytes(dst *Conn, n int) error {
	for n > 0 {
		if err := c.fill(1); err != nil {
			return err
		}
		part := c.in.bytes[c.start:min(c.end, c.start+n)]
		c.start, n = c.start+len(part), n-len(part)
		if err := dst.write(part); err != nil {
			return err
		}
	}
	return nil
}

package transport

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/tableroute/tableroute/internal/wire"
)

const (
	// compressedHeaderSize holds the length as sent, a sequence number, and the length once unpacked or 0.
	compressedHeaderSize = 7
	// smallestPacked is the size below which packing costs more than it saves.
	smallestPacked = 128
)

// compression is the layer between frames and the stream. It cuts the frames into compressed packets,
// with no regard for where they end, and numbers those packets by itself.
//
// Servers and clients check only the outer numbers. The inner ones restart from them whenever the direction changes.
type compression struct {
	algorithm Algorithm
	sequence  uint8
	source    streamReader
	in        *bufio.Reader // of source
}

// streamReader reads what lies below the compression.
type streamReader struct {
	conn *Conn
	idle bool // the peer owes nothing, so its silence is no stall
}

func (r *streamReader) Read(p []byte) (int, error) {
	if r.idle {
		return r.conn.read(p)
	}
	return r.conn.readDue(p)
}

// StartCompression compresses both directions from now on, unless they are already. Nothing may be queued.
func (c *Conn) StartCompression(algorithm Algorithm) {
	if algorithm == Uncompressed || c.compression != nil {
		return
	}
	z := &compression{algorithm: algorithm, source: streamReader{conn: c}}
	early := &prefixedReader{prefix: c.takeUnread(), rest: &z.source}
	z.in = bufio.NewReaderSize(early, residentSize)
	c.compression = z
}

// Compression returns the algorithm that is in use.
func (c *Conn) Compression() Algorithm {
	if c.compression == nil {
		return Uncompressed
	}
	return c.compression.algorithm
}

// await waits for the first byte of a compressed packet.
func (z *compression) await() error {
	z.source.idle = true
	_, err := z.in.Peek(1)
	z.source.idle = false
	return err
}

// receiveCompressed unpacks one compressed packet behind the unread input. That takes at most 16 MiB,
// whatever the packet claims; the limit on payloads applies to the frames in it.
func (c *Conn) receiveCompressed() error {
	z := c.compression
	header, err := z.in.Peek(compressedHeaderSize)
	if err != nil {
		return c.cutShort(err, len(header) > 0)
	}
	packedSize, size := frameLength(header), frameLength(header[headerSize:])
	z.sequence = header[3] + 1
	_, _ = z.in.Discard(compressedHeaderSize)

	if size == 0 { // sent as it is
		c.makeRoom(c.Buffered() + packedSize)
		n, err := io.ReadFull(z.in, c.in.bytes[c.end:c.end+packedSize])
		c.end += n
		return c.cutShort(err, true)
	}
	packed := borrow(max(packedSize, 1))
	defer giveBack(packed)
	if _, err := io.ReadFull(z.in, (*packed)[:packedSize]); err != nil {
		return c.cutShort(err, true)
	}
	c.spend(size)
	c.makeRoom(c.Buffered() + size)
	if err := z.algorithm.unpack(c.in.bytes[c.end:c.end+size:c.end+size], (*packed)[:packedSize]); err != nil {
		return c.Blame(fmt.Errorf("%w: cannot unpack it with %s: %w", wire.ErrMalformed, z.algorithm, err))
	}
	c.end += size
	return nil
}

// cutShort tells a connection that ended within a packet from one that ended between packets.
func (c *Conn) cutShort(err error, withinPacket bool) error {
	if withinPacket && errors.Is(err, io.EOF) {
		return c.Blame(io.ErrUnexpectedEOF)
	}
	return err
}

// transmitCompressed sends p, which is at most bulkSize long, as one compressed packet.
func (c *Conn) transmitCompressed(p []byte) error {
	z := c.compression
	loan := borrow(compressedHeaderSize + len(p) + len(p)/8 + smallestPacked) // packing can make it a little longer
	defer giveBack(loan)
	packet, size := (*loan)[:compressedHeaderSize], 0
	if len(p) >= smallestPacked {
		packet, size = z.algorithm.appendPacked(packet, p), len(p)
	}
	if len(packet)-compressedHeaderSize >= size {
		packet, size = append(packet[:compressedHeaderSize], p...), 0
	}
	putLength(packet, len(packet)-compressedHeaderSize)
	putLength(packet[headerSize:], size)
	packet[3] = z.sequence
	z.sequence++
	return c.writeDue(packet)
}

package transport

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/tableroute/tableroute/internal/wire"
)

var algorithms = []Algorithm{Zlib, Zstd}

func compressedConn(socket *tape, algorithm Algorithm) *Conn {
	c := NewConn(socket, Client)
	c.StartCompression(algorithm)
	return c
}

// compressedPacket claims that body unpacks to size bytes.
func compressedPacket(body []byte, size int) []byte {
	var header [compressedHeaderSize]byte
	putLength(header[:], len(body))
	putLength(header[headerSize:], size)
	return append(header[:], body...)
}

func TestCompressedPacketsOfEverySizeCrossBothWays(t *testing.T) {
	text := bytes.Repeat([]byte("compressible "), wire.MaxFrame/13+1)
	payloads := [][]byte{
		nil, {1}, text[:smallestPacked], noise(bulkSize), noise(bulkSize + 1), text[:wire.MaxFrame], {2},
	}
	for _, algorithm := range algorithms {
		out := newTape(nil, 1)
		sender := compressedConn(out, algorithm)
		for _, payload := range payloads {
			must(t, sender.Send(payload))
		}
		if len(out.output) > 3*bulkSize {
			t.Errorf("%s sent %d bytes", algorithm, len(out.output))
		}
		receiver := compressedConn(newTape(out.output, 5000), algorithm)
		for _, want := range payloads {
			must(t, receiver.Await())
			got, err := receiver.ReadPacket()
			if err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s: %d bytes came out as %d: %v", algorithm, len(want), len(got), err)
			}
			receiver.Trim()
		}
		if err := receiver.Await(); !errors.Is(err, io.EOF) {
			t.Errorf("got %v at the end", err)
		}
	}
}

func TestEachCommandStartsACompressedPacketOfItsOwn(t *testing.T) {
	out := newTape(nil, 1)
	c := compressedConn(out, Zlib)
	for _, command := range []string{"a", "b"} {
		c.StartCommand()
		must(t, c.WritePacket([]byte(command)))
	}
	must(t, c.Flush())
	want := slices.Concat(compressedPacket(framed(0, []byte("a")), 0), compressedPacket(framed(0, []byte("b")), 0))
	if !bytes.Equal(out.output, want) {
		t.Errorf("got %q, want %q", out.output, want)
	}
}

func TestBrokenCompressedPacketsAreBlamedOnThePeer(t *testing.T) {
	for _, algorithm := range algorithms {
		plain := framed(0, make([]byte, 900))
		packed, large := algorithm.appendPacked(nil, plain), algorithm.appendPacked(nil, framed(0, make([]byte, 1001)))
		for _, test := range []struct {
			stream []byte
			want   error
		}{
			{compressedPacket(packed, len(plain))[:3], io.ErrUnexpectedEOF},
			{compressedPacket(packed, len(plain))[:compressedHeaderSize], io.ErrUnexpectedEOF},
			{compressedPacket(packed, len(plain)-1), wire.ErrMalformed},
			{compressedPacket(packed, len(plain)+1), wire.ErrMalformed},
			{compressedPacket(packed[:len(packed)-1], len(plain)), wire.ErrMalformed},
			{compressedPacket(nil, 5), wire.ErrMalformed},
			{compressedPacket(large, headerSize+1001), ErrTooLarge},
		} {
			c := compressedConn(newTape(test.stream, 3), algorithm)
			c.SetLimit(1000)
			_, err := c.ReadPacket()
			if _, blamed := errors.AsType[*PeerError](err); !blamed || !errors.Is(err, test.want) {
				t.Errorf("%s, %q: got %v, want the peer's %v", algorithm, test.stream, err, test.want)
			}
		}
	}
}

func TestHalfACompressedPacketIsAStall(t *testing.T) {
	c, far := pipe(t)
	c.StartCompression(Zstd)
	c.LimitStalls(20 * time.Millisecond)
	_, err := far.Socket().Write([]byte{9, 0})
	must(t, err)
	must(t, c.Await())
	if _, err := c.ReadPacket(); !errors.Is(err, ErrStalled) {
		t.Errorf("got %v, want a stall", err)
	}
}

// FuzzCompression checks that no stream makes the reader panic, exceed its limit or hold much more than one packet.
func FuzzCompression(f *testing.F) {
	plain := framed(0, bytes.Repeat([]byte("seed "), 40), []byte("next"))
	for _, algorithm := range algorithms {
		packet := compressedPacket(algorithm.appendPacked(nil, plain), len(plain))
		f.Add(append(packet, compressedPacket(plain, 0)...), algorithm == Zstd)
	}
	f.Fuzz(func(t *testing.T, stream []byte, useZstd bool) {
		const limit = 1 << 16
		algorithm := Zlib
		if useZstd {
			algorithm = Zstd
		}
		c := compressedConn(newTape(stream, 100), algorithm)
		defer c.Close()
		c.SetLimit(limit)
		for range 100 {
			payload, err := c.ReadPacket()
			if _, blamed := errors.AsType[*PeerError](err); blamed {
				return
			}
			if err != nil || len(payload) > limit || c.Buffered() > limit+wire.MaxFrame {
				t.Fatalf("%d bytes read and %d buffered: %v", len(payload), c.Buffered(), err)
			}
		}
	})
}

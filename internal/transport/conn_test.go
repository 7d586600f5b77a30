package transport

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tableroute/tableroute/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tape is a socket that plays input in portions and records what is written.
type tape struct {
	net.Conn
	input         []byte
	portion       func() int
	output        []byte
	reads, writes int
}

func newTape(input []byte, largestPortion int) *tape {
	random := rand.New(rand.NewPCG(1, uint64(largestPortion)))
	return &tape{input: input, portion: func() int { return 1 + random.IntN(largestPortion) }}
}

func (t *tape) Read(p []byte) (int, error) {
	if t.reads++; len(t.input) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), t.portion())], t.input)
	t.input = t.input[n:]
	return n, nil
}

func (t *tape) Write(p []byte) (int, error) {
	t.writes++
	t.output = append(t.output, p...)
	return len(p), nil
}

func (*tape) Close() error                     { return nil }
func (*tape) SetReadDeadline(time.Time) error  { return nil }
func (*tape) SetWriteDeadline(time.Time) error { return nil }

// framed is the plainest possible encoder, to check the real one against.
func framed(sequence byte, payloads ...[]byte) (stream []byte) {
	for _, payload := range payloads {
		for more := true; more; sequence++ {
			n := min(len(payload), wire.MaxFrame)
			stream = append(append(stream, byte(n), byte(n>>8), byte(n>>16), sequence), payload[:n]...)
			payload, more = payload[n:], n == wire.MaxFrame
		}
	}
	return stream
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(b)
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var boundarySizes = []int{
	0, 1, residentSize - headerSize, residentSize, directSize - 1, directSize, bulkSize - headerSize, bulkSize + 1,
	mediumSize, classSize(poolClasses - 1), wire.MaxFrame - 1, wire.MaxFrame, wire.MaxFrame + 1, 2 * wire.MaxFrame,
}

func TestPacketsOfEverySizeCrossBothWays(t *testing.T) {
	for _, size := range boundarySizes {
		payload, after := noise(size), []byte("after")
		stream := framed(0, payload, after)
		socket := newTape(stream, 2*bulkSize)
		c := NewConn(socket, Client)
		for _, want := range [][]byte{payload, after} {
			got, err := c.ReadPacket()
			if must(t, err); !bytes.Equal(got, want) {
				t.Fatalf("%d bytes were not read as sent", size)
			}
			c.Trim()
		}
		c.SetSequence(0)
		must(t, c.WritePacket(nil, payload[:size/3], nil,
			payload[size/3:size-size/1000], payload[size-size/1000:], nil))
		if must(t, c.Send(after)); !bytes.Equal(socket.output, stream) {
			t.Fatalf("%d bytes were not framed right", size)
		}
		if c.Trim(); c.in.borrowed() || c.out.borrowed() {
			t.Errorf("a buffer is still borrowed after %d bytes", size)
		}
	}
}

func TestBrokenStreamsAreBlamedOnThePeer(t *testing.T) {
	for want, stream := range map[error][]byte{
		io.EOF:              nil,
		io.ErrUnexpectedEOF: framed(0, []byte("abc"))[:6],
		ErrOutOfOrder:       framed(1, []byte("\xffabc")),
		ErrTooLarge:         framed(0, noise(101))[:headerSize],
	} {
		c := NewConn(newTape(stream, 3), Client)
		c.SetLimit(100)
		_, err := c.ReadPacket()
		if fault, ok := errors.AsType[*PeerError](err); !ok || fault.Peer != Client || !errors.Is(err, want) {
			t.Errorf("got %v, want the client's %v", err, want)
		}
	}
	_, err := NewConn(newTape(framed(7, []byte("\xffa server's last words")), 1), Server).ReadPacket()
	must(t, err)
}

func TestCopyRowsRenumbersAndStopsAtTheEnd(t *testing.T) {
	small := [][]byte{{0}, {0xfb}}
	for size := range 700 {
		small = append(small, append([]byte{1}, noise(size)...))
	}
	lookalike := bytes.Repeat([]byte{0xfe}, wire.MaxFrame+5) // so is the start of its second frame
	for _, test := range []struct {
		rows    [][]byte
		portion int
	}{
		{nil, 9}, {small, 1}, {small, 9}, {small, 1 << 20},
		{[][]byte{lookalike, lookalike[:wire.MaxFrame], {1}}, 1 << 20},
	} {
		for _, end := range [][]byte{{0xfe, 0, 0, 2, 0}, []byte("\xff\x01\x02failed")} {
			out := newTape(nil, 1)
			in := newTape(framed(3, append(slices.Clip(test.rows), end)...), test.portion)
			from, to := NewConn(in, Server), NewConn(out, Client)
			from.SetSequence(3)
			to.SetSequence(200)
			must(t, from.CopyRows(to))
			must(t, to.Flush())
			last, err := from.ReadPacket()
			if must(t, err); !bytes.Equal(last, end) || !bytes.Equal(out.output, framed(200, test.rows...)) {
				t.Errorf("%d rows in portions of %d were not copied as they were", len(test.rows), test.portion)
			}
			if len(from.in.bytes) > bulkSize || out.writes > 2+len(out.output)/directSize {
				t.Errorf("%d bytes took a buffer of %d and %d writes", len(out.output), len(from.in.bytes), out.writes)
			}
		}
	}
}

func TestAKeptPacketOutlivesLaterReads(t *testing.T) {
	packets := [][]byte{noise(100), noise(3 * bulkSize), noise(200)}
	c := NewConn(newTape(framed(0, packets...), bulkSize), Client)
	first, err := c.ReadPacket()
	must(t, err)
	for _, want := range packets[1:] {
		c.Keep()
		got, err := c.ReadPacket()
		if must(t, err); !bytes.Equal(got, want) || !bytes.Equal(first, packets[0]) {
			t.Fatal("a packet was overwritten")
		}
	}
}

func TestASmallPacketTakesOneReadOneWriteAndNoAllocation(t *testing.T) {
	stream := framed(0, noise(200))
	socket := &tape{portion: func() int { return residentSize }, output: make([]byte, 0, residentSize)}
	c := NewConn(socket, Client)
	allocations := testing.AllocsPerRun(99, func() {
		socket.input, socket.output = stream, socket.output[:0]
		c.SetSequence(0)
		must(t, c.Await())
		payload, err := c.ReadPacket()
		must(t, err)
		must(t, c.Send(payload[:50], payload[50:]))
		c.Trim()
	})
	if allocations != 0 || socket.reads != 100 || socket.writes != 100 {
		t.Errorf("100 packets took %d reads, %d writes and %v allocations each",
			socket.reads, socket.writes, allocations)
	}
}

func pipe(t *testing.T) (near, far *Conn) {
	a, b, err := Pipe()
	must(t, err)
	near, far = NewConn(a, Server), NewConn(b, Client)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestAStallEndsReadsAndWrites(t *testing.T) {
	for name, wait := range map[string]func(*Conn) error{
		"read":  func(c *Conn) error { _, err := c.ReadPacket(); return err },
		"write": func(c *Conn) error { return c.Send(make([]byte, wire.MaxFrame)) },
	} {
		c, _ := pipe(t)
		c.LimitStalls(20 * time.Millisecond)
		if err := wait(c); !errors.Is(err, ErrStalled) {
			t.Errorf("%s: got %v, want a stall", name, err)
		}
	}
}

func TestAwaitIsNoStallAndCanBeInterrupted(t *testing.T) {
	c, _ := pipe(t)
	c.LimitStalls(time.Millisecond)
	cause := errors.New("enough")
	time.AfterFunc(50*time.Millisecond, func() { c.Interrupt(cause) })
	for range 2 {
		if err := c.Await(); !errors.Is(err, cause) {
			t.Errorf("got %v, want the interruption", err)
		}
		c.SetDeadline(time.Time{})
	}
}

func TestATwinIsInterruptedWithTheSameCause(t *testing.T) {
	c, _ := pipe(t)
	twin, cause := c.Twin(), errors.New("enough")
	c.Interrupt(cause)
	if err := twin.Await(); !errors.Is(err, cause) {
		t.Errorf("got %v, want the interruption", err)
	}
}

// slowTape takes its time over every write.
type slowTape struct {
	*tape
	pause time.Duration
}

func (s slowTape) Write(p []byte) (int, error) {
	time.Sleep(s.pause)
	return s.tape.Write(p)
}

func TestWaitingForThePartnerIsNoStall(t *testing.T) {
	const timeout = 100 * time.Millisecond
	server, far := pipe(t)
	client := NewConn(slowTape{newTape(nil, 1), 3 * timeout}, Client)
	server.FlushBeforeWaiting(client)
	server.LimitStalls(timeout)
	must(t, client.WritePacket([]byte("a row")))
	sent := make(chan error, 1)
	go func() { sent <- far.Send([]byte("the next")) }()
	_, err := server.ReadPacket()
	must(t, err)
	must(t, <-sent)
}

func TestAStreamStaysAtTheStartOfALargeBuffer(t *testing.T) {
	size := classSize(poolClasses-1) + 1
	c := NewConn(newTape(framed(0, slices.Repeat([][]byte{noise(size)}, 8)...), 4*bulkSize), Server)
	defer c.Close()
	for range 8 {
		_, err := c.ReadPacket()
		if must(t, err); c.end > size+2*bulkSize {
			t.Fatalf("packets of %d bytes have reached offset %d", size, c.end)
		}
	}
}

// FuzzFraming checks that whatever can be read or copied is exactly what was received.
func FuzzFraming(f *testing.F) {
	f.Add(framed(0, []byte("\x01a"), []byte("\x01b"), []byte("\xfe\x00\x00\x02\x00"), nil), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, portion uint8) {
		copyPackets := func(from, to *Conn) error {
			for {
				payload, err := from.ReadPacket()
				if err != nil {
					return err
				}
				must(t, to.WritePacket(payload))
			}
		}
		for _, relay := range []func(from, to *Conn) error{copyPackets, (*Conn).CopyRows, (*Conn).CopyUpload} {
			out := newTape(nil, 1)
			from, to := NewConn(newTape(stream, int(portion)+1), Client), NewConn(out, Server)
			from.SetLimit(1 << 20)
			_ = relay(from, to)
			if must(t, to.Flush()); !bytes.HasPrefix(stream, out.output) {
				t.Errorf("%q came out as %q", stream, out.output)
			}
			_, _ = from.Close(), to.Close()
		}
	})
}

package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// oneLoop returns a function that starts a conversation on a loop, and gives its peer and its own connection.
func oneLoop(t *testing.T) func(conversation func(*Conn)) (peer, own *Conn) {
	loops, err := StartLoops(1)
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		running.Wait()
		loops.Close()
	})
	return func(conversation func(*Conn)) (peer, own *Conn) {
		near, far, err := Pipe()
		must(t, err)
		socket, start := loops.Adopt(far)
		peer, own = NewConn(near, Server), NewConn(socket, Client)
		if own.task == nil {
			t.Fatal("the socket is not on the loop")
		}
		t.Cleanup(func() { _ = peer.Close() })
		peer.SetDeadline(time.Now().Add(time.Minute))
		running.Add(1)
		start(func() {
			defer running.Done()
			defer own.Close()
			conversation(own)
		})
		return peer, own
	}
}

// echo answers each packet with itself, after calling work.
func echo(work func(*Conn, []byte)) func(*Conn) {
	return func(c *Conn) {
		for c.Await() == nil {
			c.StartCommand()
			payload, err := c.ReadPacket()
			if err != nil {
				return
			}
			work(c, payload)
			if c.Send(payload) != nil {
				return
			}
			c.Trim()
		}
	}
}

func roundTrip(t *testing.T, c *Conn, payload []byte) {
	t.Helper()
	c.StartCommand()
	if err := c.Send(payload); err != nil {
		t.Error(err)
	}
	if got, err := c.ReadPacket(); err != nil || !bytes.Equal(got, payload) {
		t.Errorf("%d bytes came back as %d: %v", len(payload), len(got), err)
	}
}

func TestALoopCarriesManyConversationsThatComeAndGo(t *testing.T) {
	start := oneLoop(t)
	var clients sync.WaitGroup
	for i := range 16 {
		peer, own := start(echo(func(c *Conn, payload []byte) {
			if len(payload)%5 == 0 {
				c.LeaveLoop()
			}
		}))
		clients.Go(func() {
			for round := range 200 {
				size := 1 + (i+round)*37%3000
				if round%70 == i {
					size = 3 * bulkSize // more than a socket takes at once
				}
				if round%3 == 0 {
					_ = own.Socket().SetWriteDeadline(time.Time{}) // wakes it from another goroutine
				}
				roundTrip(t, peer, noise(size))
			}
		})
	}
	clients.Wait()
}

func TestAConversationThatBlocksHoldsUpNoOther(t *testing.T) {
	ways := map[string]func(*Conn){"after leaving": (*Conn).LeaveLoop, "on the loop": func(*Conn) {}}
	for name, before := range ways {
		t.Run(name, func(t *testing.T) {
			start := oneLoop(t)
			blocked, release := make(chan struct{}), make(chan struct{})
			blocker, own := start(echo(func(c *Conn, _ []byte) {
				before(c)
				if c.task.onLoop != (name == "on the loop") {
					t.Error("the conversation is not where it should be")
				}
				close(blocked)
				<-release
			}))
			for own.task.state.Load() != parked { // so that it is the loop which resumes it
				runtime.Gosched()
			}
			must(t, blocker.Send([]byte("block")))
			<-blocked
			other, _ := start(echo(func(*Conn, []byte) {}))
			for range 20 {
				roundTrip(t, other, []byte("meanwhile"))
			}
			close(release)
			_, err := blocker.ReadPacket()
			must(t, err)
		})
	}
}

func TestEveryWayToEndAWaitWorksOnALoop(t *testing.T) {
	cause := errors.New("enough")
	read := func(c *Conn) error { _, err := c.ReadPacket(); return err }
	write := func(c *Conn) error { return c.Send(make([]byte, 8<<20)) }
	for name, test := range map[string]struct {
		inside  func(*Conn) error
		outside func(peer, own *Conn)
		want    error
	}{
		"interrupt": {read, func(_, own *Conn) { own.Interrupt(cause) }, cause},
		"abort":     {write, func(_, own *Conn) { own.Abort(cause) }, cause},
		"hang-up":   {read, func(peer, _ *Conn) { _ = peer.Close() }, io.EOF},
		"check": {read, func(_, own *Conn) {
			own.WhileReading(time.Millisecond, func() error { return cause })
		}, cause},
		"deadline": {func(c *Conn) error {
			c.SetDeadline(time.Now().Add(time.Millisecond))
			return read(c)
		}, func(_, _ *Conn) {}, os.ErrDeadlineExceeded},
		"stall": {func(c *Conn) error {
			c.LimitStalls(20 * time.Millisecond)
			return write(c)
		}, func(_, _ *Conn) {}, ErrStalled},
	} {
		t.Run(name, func(t *testing.T) {
			ended := make(chan error)
			test.outside(oneLoop(t)(func(c *Conn) { ended <- test.inside(c) }))
			if err := <-ended; !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestALoopTellsAHalfCloseFromAClose(t *testing.T) {
	var latest atomic.Int32
	latest.Store(-1)
	finished := make(chan struct{})
	defer close(finished)
	peer, _ := oneLoop(t)(func(c *Conn) {
		if err := c.OnHangUp(func(how HangUp) { latest.Store(int32(how)) }); err != nil {
			t.Error(err)
		}
		echo(func(*Conn, []byte) {})(c)
		c.LeaveLoop()
		<-finished
	})
	await := func(want HangUp) {
		for deadline := time.Now().Add(time.Minute); latest.Load() != int32(want); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the latest hang-up is %d, want %d", latest.Load(), want)
			}
		}
	}
	must(t, peer.Send([]byte("last")))
	must(t, peer.Socket().(*net.UnixConn).CloseWrite())
	await(StoppedSending)
	if last, err := peer.ReadPacket(); string(last) != "last" {
		t.Errorf("got %q, %v", last, err)
	}
	must(t, peer.Close())
	await(Gone)
}

func TestASocketThatALoopAcceptsHasTheUsualOptions(t *testing.T) {
	loops, err := StartLoops(1)
	must(t, err)
	defer loops.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	noDelay, keepAlive := make(chan int, 1), make(chan int, 1)
	acceptor := Acceptor{Loops: loops, Failed: func(err error) { t.Error(err) }}
	acceptor.Accepted = func(conn net.Conn) func() {
		return func() {
			fd := conn.(*loopSocket).fd
			first, _ := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY)
			second, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE)
			_ = conn.Close()
			noDelay <- first
			keepAlive <- second
			stop()
		}
	}
	early, err := net.Dial("tcp", listener.Addr().String()) // before the loop has the listener
	must(t, err)
	defer early.Close()
	acceptor.Serve(ctx, listener)
	if <-noDelay == 0 || <-keepAlive == 0 {
		t.Error("the socket lacks TCP_NODELAY or SO_KEEPALIVE")
	}
}

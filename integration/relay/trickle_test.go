package relay

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// trickle is a slow link to a server. After its first bytes it passes about 4 kB a second, until it is released.
type trickle struct {
	harness.Endpoint
	passed   atomic.Int64
	released atomic.Bool
}

func newTrickle(t *testing.T, behind harness.Endpoint, firstBytes int64) *trickle {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	link := &trickle{Endpoint: behind}
	link.Addr = listener.Addr().String()
	t.Cleanup(func() {
		link.release()
		_ = listener.Close()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go link.serve(client, behind.Addr, firstBytes)
		}
	}()
	return link
}

func (link *trickle) release() { link.released.Store(true) }

func (link *trickle) serve(client net.Conn, addr string, firstBytes int64) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	for err == nil {
		var n int64
		n, err = io.CopyN(client, server, 200)
		if link.passed.Add(n) > firstBytes && !link.released.Load() {
			time.Sleep(50 * time.Millisecond)
		}
	}
}

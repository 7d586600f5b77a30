package harness

import (
	"bytes"
	endian "encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Cutter is a TCP hop that fails on demand. Its Endpoint leads to the one behind it.
type Cutter struct {
	Endpoint
	delay atomic.Int64
	edit  atomic.Pointer[func(query string) string]

	mu       sync.Mutex
	thawed   sync.Cond
	links    map[*link]bool
	refusing bool
	frozen   bool
	trap     *trap
	// allowance is how many more bytes the server may send; spent is closed when they run out.
	allowance int
	spent     chan struct{}
	countdown *countdown
}

// countdown freezes the cutter some messages after one that holds text.
type countdown struct {
	text   []byte // nil once it has been seen
	left   int
	frozen chan struct{}
}

// trap cuts the first link whose client sends text.
type trap struct {
	text    []byte
	deliver bool // let the request through, and lose its reply instead
	sprung  chan struct{}
}

type link struct {
	client, server net.Conn
	doomed         atomic.Pointer[trap]
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// NewCutter starts a cutter in front of an endpoint.
func NewCutter(t T, behind Endpoint) *Cutter {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	c := &Cutter{Endpoint: behind, links: map[*link]bool{}}
	c.Addr, c.thawed.L = listener.Addr().String(), &c.mu
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { c.serve(client, behind.Addr) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		c.Refuse(true)
		c.Cut()
		c.Freeze(false)
		running.Wait()
	})
	return c
}

// Cut closes every current connection.
func (c *Cutter) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for l := range c.links {
		l.close()
	}
}

// Refuse sets whether new connections are closed at once.
func (c *Cutter) Refuse(refusing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusing = refusing
}

// Freeze sets whether all bytes are held back, as in a network partition.
func (c *Cutter) Freeze(frozen bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = frozen
	c.thawed.Broadcast()
}

// Delay adds some time to each round trip.
func (c *Cutter) Delay(d time.Duration) { c.delay.Store(int64(d)) }

// Edit sends the server what a function makes of each short, unencrypted query. The query waits for it.
func (c *Cutter) Edit(edit func(query string) string) { c.edit.Store(&edit) }

func (c *Cutter) edited(request []byte) []byte {
	const header, comQuery = 4, 3
	edit := c.edit.Load()
	whole := len(request) > header && int(endian.LittleEndian.Uint32(request)) == len(request)-header
	if edit == nil || !whole || request[header] != comQuery {
		return request
	}
	query := (*edit)(string(request[header+1:]))
	return append(append(endian.LittleEndian.AppendUint32(nil, uint32(len(query)+1)), comQuery), query...)
}

// LoseRequest cuts the next connection that sends text, before the server gets it. The channel is closed then.
// The text must be unencrypted and near the start of its request.
func (c *Cutter) LoseRequest(text string) <-chan struct{} { return c.setTrap(text, false) }

// LoseReply is like LoseRequest, but cuts when the server has got the request and begins to answer.
func (c *Cutter) LoseReply(text string) <-chan struct{} { return c.setTrap(text, true) }

// CutAfter lets n more bytes from the server through, and then cuts the connection that carries the next.
// The channel is closed then, and the cutter freezes until the next call, so that a quick reconnect gets nothing more.
func (c *Cutter) CutAfter(n int) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.allowance, c.spent, c.frozen = n, make(chan struct{}), false
	c.thawed.Broadcast()
	return c.spent
}

// FreezeAfter freezes the cutter at the request that holds text, or a number of requests and replies later, and holds
// that one back. The channel is closed then. The text must be as for LoseRequest.
func (c *Cutter) FreezeAfter(text string, messages int) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.countdown = &countdown{text: []byte(text), left: messages, frozen: make(chan struct{})}
	return c.countdown.frozen
}

// count is called with the lock held.
func (c *Cutter) count(message []byte) {
	d := c.countdown
	if d == nil || !bytes.Contains(message, d.text) {
		return
	}
	d.text = nil
	if d.left--; d.left < 0 {
		c.frozen, c.countdown = true, nil
		close(d.frozen)
	}
}

// afford reports whether all of reply may pass. If not, it delivers the part that may.
func (c *Cutter) afford(l *link, reply []byte) bool {
	c.mu.Lock()
	allowance, spent := c.allowance, c.spent
	if c.allowance -= len(reply); spent == nil || c.allowance >= 0 {
		c.mu.Unlock()
		return true
	}
	c.spent, c.frozen = nil, true
	c.mu.Unlock()
	_, _ = l.client.Write(reply[:allowance])
	close(spent)
	return false
}

func (c *Cutter) setTrap(text string, deliver bool) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trap = &trap{text: []byte(text), deliver: deliver, sprung: make(chan struct{})}
	return c.trap.sprung
}

func (c *Cutter) serve(client net.Conn, addr string) {
	server, err := net.Dial("tcp", addr)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	c.mu.Lock()
	if c.links[l] = true; c.refusing {
		l.close()
	}
	c.mu.Unlock()

	var replies sync.WaitGroup
	replies.Go(func() {
		c.pump(l, client, server, func(reply []byte) bool { return l.doomed.Load() == nil && c.afford(l, reply) })
	})
	c.pump(l, server, client, func(request []byte) bool { return c.admit(l, request) })
	replies.Wait()
	if trap := l.doomed.Load(); trap != nil {
		close(trap.sprung)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.links, l)
}

func (c *Cutter) admit(l *link, request []byte) bool {
	time.Sleep(time.Duration(c.delay.Load()))
	c.mu.Lock()
	defer c.mu.Unlock()
	trap := c.trap
	if trap == nil || !bytes.Contains(request, trap.text) {
		return true
	}
	c.trap = nil
	l.doomed.Store(trap)
	return trap.deliver
}

func (c *Cutter) pump(l *link, to, from net.Conn, pass func([]byte) bool) {
	defer l.close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		c.mu.Lock()
		if err == nil {
			c.count(buffer[:n])
		}
		for c.frozen {
			c.thawed.Wait()
		}
		c.mu.Unlock()
		if err != nil || !pass(buffer[:n]) {
			return
		}
		data := buffer[:n]
		if from == l.client {
			data = c.edited(data)
		}
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}

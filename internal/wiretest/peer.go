// Package wiretest has scripted peers, which test a conversation in milliseconds. Real servers remain the oracle
// for what a peer would say. Packets are strings, and result sets are in the classic style, with EOF packets.
package wiretest

import (
	"net"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

const (
	// Nonce is the challenge in a Target's greeting.
	Nonce = "12345678901234567890"
	// Basic are the capabilities of an ordinary client.
	Basic = wire.Capabilities(mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_PLUGIN_AUTH |
		mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA | mysql.CLIENT_MULTI_STATEMENTS | mysql.CLIENT_CONNECT_WITH_DB)

	utf8mb4  = 45
	patience = time.Minute
)

// Peer is either end of a connection. After a failure it reads "" and sends nothing.
type Peer struct {
	Conn *transport.Conn
	t    testing.TB
	err  error
}

func newPeer(t testing.TB, socket net.Conn, other transport.Peer) *Peer {
	p := &Peer{Conn: transport.NewConn(socket, other), t: t}
	p.Conn.SetDeadline(time.Now().Add(patience))
	return p
}

// NewClient takes a connection to a server or proxy, and closes it when the test ends.
func NewClient(t testing.TB, socket net.Conn) *Peer {
	p := newPeer(t, socket, transport.Server)
	t.Cleanup(p.Close)
	return p
}

// Dial is NewClient for a TCP address.
func Dial(t testing.TB, address string) *Peer {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return NewClient(t, socket)
}

// Err returns the connection's first failure.
func (p *Peer) Err() error { return p.err }

// Close hangs up.
func (p *Peer) Close() { _ = p.Conn.Close() }

// Send sends packets together.
func (p *Peer) Send(packets ...string) {
	for _, packet := range packets {
		if p.err == nil {
			p.err = p.Conn.WritePacket([]byte(packet))
		}
	}
	if p.err == nil {
		p.err = p.Conn.Flush()
	}
}

// Read returns the next packet.
func (p *Peer) Read() string {
	if p.err != nil {
		return ""
	}
	var payload []byte
	payload, p.err = p.Conn.ReadPacket()
	return string(payload)
}

// Answer reads the greeting and sends a login, whose empty fields get ordinary values.
func (p *Peer) Answer(login wire.Login) {
	p.Read()
	login.Capabilities |= Basic
	login.Collation, login.User = utf8mb4, []byte("app")
	if login.Plugin == nil {
		login.Plugin = []byte(mysql.AUTH_NATIVE_PASSWORD)
	}
	p.Send(string(login.Append(nil)))
}

// LogIn is Answer for a login that must be accepted at once.
func (p *Peer) LogIn(login wire.Login) *Peer {
	p.t.Helper()
	p.Answer(login)
	if answer := p.Read(); answer == "" || answer[0] != mysql.OK_HEADER {
		p.t.Fatalf("the login got %q, %v", answer, p.err)
	}
	p.startCompression(login.Capabilities)
	return p
}

func (p *Peer) startCompression(capabilities wire.Capabilities) {
	switch {
	case capabilities.Has(mysql.CLIENT_COMPRESS):
		p.Conn.StartCompression(transport.Zlib)
	case capabilities.Has(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM):
		p.Conn.StartCompression(transport.Zstd)
	}
}

// Start sends a command.
func (p *Peer) Start(command string) {
	p.Conn.StartCommand()
	p.Send(command)
}

// Do sends a command and returns its whole reply, or as much as came before a failure.
func (p *Peer) Do(command string) (packets []string) {
	p.Start(command)
	reply := wire.NewReply([]byte(command), Basic)
	for !reply.Done() {
		packet := p.Read()
		if p.err != nil {
			break
		}
		_, p.err = reply.Next([]byte(packet))
		packets = append(packets, packet)
	}
	return packets
}

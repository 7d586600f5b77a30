package wiretest

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

// Script answers one command, or one login.
type Script func(*Peer)

// Reply returns a script that sends packets.
func Reply(packets ...string) Script { return func(p *Peer) { p.Send(packets...) } }

// Target is a scripted server. It lets everyone in, describes its session as MySQL's default one,
// follows BEGIN and COMMIT, and answers OK to any other command that has no script.
type Target struct {
	Address string
	// Greeting and Login may be changed before the first client connects.
	Greeting wire.Greeting
	Login    Script

	t        testing.TB
	mu       sync.Mutex
	scripts  map[string]Script
	settings Script // may be nil
	logins   []wire.Login
	log      []string
}

// NewTarget listens on loopback until the test ends. configure runs before it takes a client.
func NewTarget(t testing.TB, configure ...func(*Target)) *Target {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	target := &Target{
		Address: listener.Addr().String(), Login: Reply(OK(0)), t: t, scripts: map[string]Script{},
		Greeting: wire.Greeting{
			ServerVersion: "8.4.2", ConnectionID: 7, Collation: utf8mb4, Plugin: mysql.AUTH_NATIVE_PASSWORD,
			Capabilities: ^wire.Capabilities(mysql.CLIENT_SSL), AuthData: []byte(Nonce + "\x00"),
		},
	}
	for _, change := range configure {
		change(target)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			serving.Go(func() { target.serve(newPeer(t, socket, transport.Client)) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return target
}

// On sets the script for commands that start with prefix. The longest prefix wins.
func (target *Target) On(prefix string, script Script) {
	target.mu.Lock()
	defer target.mu.Unlock()
	target.scripts[prefix] = script
}

// OnSettings sets the script for questions about the session's settings.
func (target *Target) OnSettings(script Script) {
	target.mu.Lock()
	defer target.mu.Unlock()
	target.settings = script
}

// Commands returns what has arrived so far, but for the questions about the session's settings.
func (target *Target) Commands() []string {
	target.mu.Lock()
	defer target.mu.Unlock()
	return slices.Clone(target.log)
}

// Logins returns the answers to its greeting.
func (target *Target) Logins() []wire.Login {
	target.mu.Lock()
	defer target.mu.Unlock()
	return slices.Clone(target.logins)
}

func (target *Target) serve(p *Peer) {
	defer p.Close()
	p.Send(string(target.Greeting.Append(nil)))
	login, err := wire.ParseLogin([]byte(p.Read()))
	if err != nil {
		return
	}
	target.mu.Lock()
	target.logins = append(target.logins, login)
	target.mu.Unlock()
	target.Login(p)
	p.startCompression(login.Capabilities)
	var status uint16
	for p.Err() == nil {
		p.Conn.StartCommand()
		command := p.Read()
		switch command {
		case "":
			return
		case "\x03BEGIN":
			status = mysql.SERVER_STATUS_IN_TRANS
		case "\x03COMMIT":
			status = 0
		}
		target.scriptFor(command, status)(p)
	}
}

func (target *Target) scriptFor(command string, status uint16) Script {
	target.mu.Lock()
	defer target.mu.Unlock()
	if strings.Contains(command, "@@session.sql_mode") {
		if target.settings != nil {
			return target.settings
		}
		return Reply(Rows(status, "", "utf8mb4", "utf8mb4", "0")...)
	}
	target.log = append(target.log, command)
	for length := min(len(command), 200); length > 0; length-- {
		if script := target.scripts[command[:length]]; script != nil {
			return script
		}
	}
	if bytes.IndexByte([]byte{mysql.COM_QUIT, mysql.COM_STMT_CLOSE, mysql.COM_STMT_SEND_LONG_DATA}, command[0]) >= 0 {
		return Reply()
	}
	return Reply(OK(status))
}

package session

import (
	"context"
	"net"
	"time"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/transport"
)

// Connect returns a connection whose other end is a session in this process, with no listening port.
// The caller speaks to it as to a server. Closing it ends the session, and waits for that.
func Connect(current func() *Options) (net.Conn, error) {
	near, far, err := transport.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	conn := &inProcessConn{Conn: near, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(conn.ended)
		New(far, current).Run(ctx)
	}()
	return conn, nil
}

type inProcessConn struct {
	net.Conn
	cancel func()
	ended  chan struct{}
}

// Close gives the session a moment to say goodbye to the target before it cuts it off.
func (c *inProcessConn) Close() error {
	err := c.Conn.Close()
	defer c.cancel()
	defer time.AfterFunc(closeTimeout, c.cancel).Stop()
	<-c.ended
	return err
}

// TargetAt returns the target for a session in this process, which is secured as url says.
func TargetAt(url dburl.URL) (Target, error) {
	tlsConfig, required, err := url.TLS()
	return Target{Address: url.Address, TLS: tlsConfig, RequireTLS: required, LendTLS: true}, err
}

package session

import (
	"context"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

// Connect returns a connection whose other end is a session in this process, with no listening port.
// The caller speaks to it as to a server. Closing it ends the session, and waits for that.
func Connect(current func() *Options) (net.Conn, error) {
	near, far, err := wire.Pipe()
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
	defer time.AfterFunc(grace, c.cancel).Stop()
	<-c.ended
	return err
}

// TargetAt returns the target for a session in this process, which is secured as url says.
func TargetAt(url dburl.URL) (Target, error) {
	tlsConfig, required, err := url.TLS()
	return Target{Address: url.Address, TLS: tlsConfig, RequireTLS: required, LendTLS: true}, err
}

// Dial logs in to the server at url through a session in this process, so that
// whatever is sent is routed as the proxy routes it. log may be nil.
func Dial(ctx context.Context, url dburl.URL, rewriter *rewrite.Rewriter, log *zap.Logger, options ...client.Option) (*client.Conn, error) {
	target, err := TargetAt(url)
	if err != nil {
		return nil, err
	}
	fixed := &Options{
		Rewriter: rewriter,
		Target:   target,
		Limits:   Limits{LoginTimeout: url.Timeout()},
		Logger:   log,
	}
	open := func(context.Context) (net.Conn, error) { return Connect(func() *Options { return fixed }) }
	return url.DialThrough(ctx, open, options...)
}

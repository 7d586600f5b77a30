package transport

import (
	"context"
	"errors"
	"net"
	"time"
)

// acceptPause keeps a process from spinning while it is out of descriptors.
const acceptPause = 100 * time.Millisecond

// Acceptor gives each new connection to a conversation.
type Acceptor struct {
	Loops *Loops // may be nil
	// Accepted returns the conversation for a connection. It must not block.
	Accepted func(net.Conn) (conversation func())
	// Failed is told of an error, after which accepting goes on.
	Failed func(error)
}

// Serve accepts connections until ctx ends, and closes the listener. It does not wait for the conversations.
func (a Acceptor) Serve(ctx context.Context, listener net.Listener) {
	if a.serveOnLoop(ctx, listener) {
		return
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			a.Failed(err)
			time.Sleep(acceptPause)
		default:
			adopted, start := a.Loops.Adopt(conn)
			start(a.Accepted(adopted))
		}
	}
}

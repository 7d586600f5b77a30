package transport

import (
	"context"
	"net"
	"time"
)

// Dial connects to a server, for the conversation that owns client, which may be nil. If that is on a loop,
// so is the new connection, and a failure to connect may show only in the first read.
func Dial(ctx context.Context, client *Conn, network, address string, timeout time.Duration) (*Conn, error) {
	dial := func() (net.Conn, error) { return (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address) }
	var socket net.Conn
	var err error
	if client != nil && client.task != nil {
		socket, err = client.task.dial(address, dial)
	} else {
		socket, err = dial()
	}
	if err != nil {
		return nil, &PeerError{Peer: Server, Err: err}
	}
	return NewConn(socket, Server), nil
}

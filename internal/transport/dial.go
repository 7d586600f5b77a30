package transport

import (
	"context"
	"net"
	"time"
)

// Dial connects to a server, for the conversation that owns client. client may be nil.
// If it is on a loop, so is the new connection.
func Dial(ctx context.Context, client *Conn, network, address string, timeout time.Duration) (*Conn, error) {
	if client != nil {
		client.LeaveLoop()
		defer client.rejoinLoop()
	}
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, &PeerError{Peer: Server, Err: err}
	}
	if client == nil || client.task == nil {
		return NewConn(socket, Server), nil
	}
	adopted, err := client.task.adopt(socket)
	if err != nil {
		_ = socket.Close()
		return nil, &PeerError{Peer: Server, Err: err}
	}
	return NewConn(adopted, Server), nil
}

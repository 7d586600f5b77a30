package session

import (
	"errors"
	"fmt"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

const (
	// maxUnacknowledged is far more events than fit in the buffers of a connection.
	maxUnacknowledged = 1 << 20
	maxAckBytes       = 1 << 10
)

var errDumpEnded = errors.New("the dump has ended")

// acknowledger carries a replica's semi-synchronous acknowledgements to the source, on a goroutine of its own.
//
// An acknowledgement holds the replica's count of the renamed events, which can lie beyond
// commits that it has not received. But it answers each request once and in order, so its
// n-th acknowledgement is replaced with the source's coordinates of the n-th request.
type acknowledger struct {
	relayer *relayer
	done    chan struct{}

	mu      sync.Mutex
	waiting [][]byte // encoded, oldest first
}

func startAcknowledger(r *relayer) *acknowledger {
	a := &acknowledger{relayer: r, done: make(chan struct{})}
	replica, source := r.client.conn.Twin(), r.target.conn.Twin()
	replica.SetLimit(maxAckBytes)
	replica.FlushBeforeWaiting(source)
	go func() {
		defer close(a.done)
		// What a source sent before it hung up is still to be read and passed on.
		if err := catchPanic(func() error { return a.carry(replica, source) }); endingOf(err) != TargetFault {
			r.target.conn.Interrupt(err)
		}
		_ = source.Flush() // what the replica acknowledged before it left still counts
		replica.Trim()
		source.Trim()
	}()
	return a
}

// expect must be called before the replica can see the request.
func (a *acknowledger) expect(file string, position uint64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) == maxUnacknowledged {
		return a.relayer.client.conn.Blame(
			fmt.Errorf("asked for semi-sync, but left %d commits unacknowledged", maxUnacknowledged))
	}
	a.waiting = append(a.waiting, wire.AppendAck(nil, file, position))
	return nil
}

// acknowledge answers for the replica, which has had an event since before this dump. Nothing else may be waiting.
func (a *acknowledger) acknowledge(file string, position uint64) error {
	source := a.relayer.target.conn.Twin()
	defer source.Trim()
	source.StartCommand()
	if err := source.WritePacket(wire.AppendAck(nil, file, position)); err != nil {
		return err
	}
	a.relayer.options.Relay.acknowledgements.Add(1)
	return source.Flush()
}

// oldest returns nil if nothing was requested.
func (a *acknowledger) oldest() (ack []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) > 0 {
		ack, a.waiting = a.waiting[0], a.waiting[1:]
	}
	return ack
}

func (a *acknowledger) carry(replica, source *transport.Conn) error {
	for {
		replica.StartCommand()
		payload, err := replica.ReadPacket()
		if err != nil {
			return err
		}
		if len(payload) == 1 && payload[0] == mysql.COM_QUIT {
			return errQuit
		}
		ack := a.oldest()
		if ack == nil || !wire.IsAck(payload) {
			return replica.Blame(fmt.Errorf("%w: not an acknowledgement that was asked for", wire.ErrMalformed))
		}
		source.StartCommand()
		if err := source.WritePacket(ack); err != nil {
			return err
		}
		a.relayer.options.Relay.acknowledgements.Add(1)
	}
}

// stop waits for the goroutine. Afterwards the replica can only be written to.
func (a *acknowledger) stop() {
	a.relayer.client.conn.Interrupt(errDumpEnded)
	_ = a.relayer.target.conn.Socket().SetWriteDeadline(closeDeadline())
	<-a.done
}

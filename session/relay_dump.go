package session

import (
	"errors"
	"io"
	"syscall"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/rewrite/binlog"
)

// largeEvent is the size from which an event's memory is given back once the source pauses.
const largeEvent = 1 << 20

// dump is a binary log on its way from the source to one replica.
type dump struct {
	relayer *relayer
	client  *clientLeg
	target  *targetLeg
	stream  *binlog.Stream
	acks    *acknowledger // nil unless the dump is semi-synchronous
}

// dump relays events until either side stops. As on a server, the connection ends with the dump.
func (r *relayer) dump(command []byte, byPosition bool) error {
	foldCase, err := r.holds("@@lower_case_table_names <> 0")
	if err != nil {
		return err
	}
	// A MariaDB replica sets this with its GTID state. mariadb-binlog sets only the state.
	resumesByCount, err := r.holds("@slave_connect_state IS NOT NULL AND @slave_gtid_ignore_duplicates IS NOT NULL")
	if err != nil {
		return err
	}
	log := r.reporter.log()
	d := dump{relayer: r, client: r.client, target: r.target, stream: binlog.NewStream(binlog.Options{
		Rewriter: func() *rewrite.Rewriter { return r.current().Rewriter },
		Journal:  r.options.Relay.Journal, ServerVersion: r.target.greeting.ServerVersion,
		FoldCase: foldCase, ByPosition: byPosition, ResumesByCount: resumesByCount,
		Notice: func(text string) { log.Warn(text) },
	})}
	if !r.activity.becomeStreaming() {
		r.target.quit()
		return errDrained
	}
	if err := r.target.send(command); err != nil {
		return err
	}
	r.options.Relay.streams.Add(1)
	defer r.options.Relay.streams.Add(-1)
	log.Info("dump started", zap.Bool("by_gtid", !byPosition))

	if err = d.run(); err == nil {
		err = r.client.conn.Flush()
	}
	file, position := d.stream.Position()
	log.Info("dump ended", zap.String("file", file), zap.Uint64("position", position))
	if err == nil || replicaLeft(err) {
		return errQuit
	}
	return err
}

// holds asks the source whether a condition is true on this connection.
func (r *relayer) holds(condition string) (bool, error) {
	rows, err := r.target.Query("SELECT 1 FROM DUAL WHERE " + condition)
	if err != nil && r.target.lost == nil {
		err = r.target.conn.Blame(err)
	}
	return len(rows) > 0, err
}

// replicaLeft recognises a hang-up, which is the only way for a replica to stop a dump.
func replicaLeft(err error) bool {
	return endingOf(err) == ClientFault && (errors.Is(err, errHungUp) || errors.Is(err, io.EOF) ||
		errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET))
}

// run returns nil once it has queued the packet that ends the dump: the source's EOF or error, or a refusal.
func (d *dump) run() error {
	payload, err := d.next()
	if err == nil && !wire.EndsRows(payload) && wire.IsSemiSync(payload) {
		d.acks = startAcknowledger(d.relayer)
		defer d.acks.stop()
	}
	for large := false; err == nil; payload, err = d.next() {
		if wire.EndsRows(payload) {
			return d.client.conn.WritePacket(payload)
		}
		if refusal, err := d.relayEvent(payload); refusal != nil {
			return d.relayer.refuse(refusal)
		} else if err != nil {
			return err
		}
		if large = large || len(payload) > largeEvent; large && d.target.conn.Buffered() == 0 {
			d.target.conn.Trim()
			large = false
		}
	}
	return err
}

// next waits without a limit, since a source without heartbeats is silent while nobody writes.
func (d *dump) next() ([]byte, error) {
	if err := d.target.conn.Await(); err != nil {
		return nil, err
	}
	return d.target.conn.ReadPacket()
}

func (d *dump) relayEvent(payload []byte) (refusal, err error) {
	received, err := wire.ParseBinlogPacket(payload, d.acks != nil)
	if err != nil {
		return nil, d.target.conn.Blame(err)
	}
	d.relayer.options.Relay.events.Add(1)
	events, refusal := d.stream.Translate(received.Event)
	if refusal != nil {
		return refusal, nil
	}
	if received.WantsAck {
		d.target.conn.SetSequence(1)
	}
	for i, event := range events {
		sent := wire.BinlogPacket{SemiSync: received.SemiSync, WantsAck: received.WantsAck && i == len(events)-1}
		if sent.WantsAck {
			if err := d.acks.expect(d.stream.Position()); err != nil {
				return nil, err
			}
		}
		if err := d.client.conn.WritePacket(sent.Header(), event); err != nil {
			return nil, err
		}
		if sent.WantsAck {
			d.client.conn.SetSequence(1)
		}
	}
	return nil, nil
}

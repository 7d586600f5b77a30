package session

import (
	"errors"
	"io"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/rewrite/binlog"
)

// largeEvent is the size from which an event's memory is given back once the source pauses.
const largeEvent = 1 << 20

// dump is a binary log on its way from the source to one replica.
type dump struct {
	relayer   *relayer
	client    *clientLeg
	target    *targetLeg
	stream    *binlog.Stream
	acks      *acknowledger // nil unless the dump is semi-synchronous
	status    streamStatus
	keepalive keepalive
}

// dump relays events until either side stops. As on a server, the connection ends with the dump.
func (r *relayer) dump(command []byte) error {
	request, err := r.readDumpRequest(command)
	if err != nil {
		return err
	}
	log := r.reporter.log()
	d := &dump{relayer: r, client: r.client, target: r.target, stream: binlog.NewStream(binlog.Options{
		Rewriter: func() *rewrite.Rewriter { return r.current().Rewriter },
		Journal:  r.options.Relay.Journal, ServerVersion: r.target.greeting.ServerVersion,
		FoldCase: request.foldCase, ResumesByCount: request.resumesByCount,
		ByPosition: !request.byGTID && r.options.AllowFilePosition,
		Notice:     func(text string) { log.Warn(text) },
	})}
	d.keepalive = keepalive{period: request.keepalive, last: time.Now()}
	d.status.connectionID, d.status.serverID = r.activity.identity.Load().connectionID, request.serverID
	if command, err = request.forSource(d.stream); err != nil {
		return r.refuse(err)
	}
	if !r.activity.becomeStreaming() {
		r.target.quit()
		return errDrained
	}
	if err := r.target.send(command); err != nil {
		return err
	}
	r.options.Relay.streamSet().add(r.activity, &d.status)
	defer r.options.Relay.streamSet().remove(r.activity)
	log.Info("dump started", zap.Bool("by_gtid", request.byGTID))

	if err = d.run(); err == nil {
		err = r.client.conn.Flush()
	}
	file, position := d.stream.Position()
	log.Info("dump ended", zap.String("file", file), zap.Uint64("position", position), zap.Error(d.stream.Close()))
	if err == nil || replicaLeft(err) {
		return errQuit
	}
	return err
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
		large = large || len(payload) > largeEvent
		if large && d.target.conn.Buffered() == 0 {
			d.target.conn.Trim()
			large = false
		}
	}
	return err
}

// next waits without a limit, since a source without heartbeats is silent while nobody writes.
func (d *dump) next() ([]byte, error) {
	if d.target.conn.Buffered() == 0 {
		d.status.waitForSource()
	}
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
	replicaHasIt := d.stream.Rereading()
	events, refusal := d.stream.Translate(received.Event)
	if refusal != nil {
		return refusal, nil
	}
	d.status.update(d.stream.Progress())
	if received.WantsAck {
		d.target.conn.SetSequence(1)
	}
	if len(events) == 0 && received.WantsAck && replicaHasIt { // its acknowledgement was lost with the last connection
		return nil, d.acks.acknowledge(d.stream.Position())
	}
	if len(events) == 0 {
		return nil, d.keepAlive()
	}
	for i, event := range events {
		if err := d.send(event, received.WantsAck && i == len(events)-1); err != nil {
			return nil, err
		}
	}
	d.keepalive.sent = true
	return nil, nil
}

func (d *dump) send(event []byte, wantsAck bool) error {
	if wantsAck {
		if err := d.acks.expect(d.stream.Position()); err != nil {
			return err
		}
	}
	packet := wire.BinlogPacket{SemiSync: d.acks != nil, WantsAck: wantsAck}
	if err := d.client.conn.WritePacket(packet.Header(), event); err != nil {
		return err
	}
	if wantsAck {
		d.client.conn.RestartAfterAckRequest(d.target.isMariaDB())
	}
	return nil
}

// keepalive times the heartbeats that the relay sends by itself. A source sends none while it has events,
// so a replica would give up on a long run of those that are filtered or read again.
type keepalive struct {
	period time.Duration // 0 for a client that may not know heartbeats
	last   time.Time
	sent   bool // an event has been written since then
}

// keepAlive sees to it that something reaches the replica in each period.
func (d *dump) keepAlive() error {
	k := &d.keepalive
	if k.period == 0 || time.Since(k.last) < k.period {
		return nil
	}
	if beat := d.stream.Heartbeat(); !k.sent && beat != nil {
		if err := d.send(beat, false); err != nil {
			return err
		}
	}
	k.last, k.sent = time.Now(), false
	return d.client.conn.Flush()
}

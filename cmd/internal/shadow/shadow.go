// Package shadow mirrors the proxy's traffic to a second server, or to other names on the same one.
//
// A conversation records what its client sends and how the target answers. It holds a transaction back until
// that ends, and then puts it in the one queue, in the place of its commit. A single replayer takes whole
// transactions from there and sends them through ordinary sessions, one for each client, under the shadow's
// rules. So the shadow commits in the target's order, the replay never waits for a lock of its own, and all
// that a client pays is a copy.
package shadow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/catalog"
	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/report"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/routing"
)

// Options are what is fixed for a mirror's life.
type Options struct {
	URL dburl.URL
	// Dir holds the shadow's ledger and the record of a divergence.
	Dir string
	// PrimaryLedger says which tables are the primary's.
	PrimaryLedger *routing.Ledger
	// QueueBytes bounds all that is recorded and not yet replayed.
	QueueBytes int
	// Timeout is how long the shadow may take over a statement, beyond a multiple of the target's time.
	Timeout        time.Duration
	CompareResults bool
	// SameServer treats the shadow as the target's server, even if the two say otherwise.
	SameServer bool
	Logger     *zap.Logger
}

// Mirror is safe for concurrent use.
type Mirror struct {
	options Options
	log     *zap.Logger
	ledger  *routing.Ledger
	catalog *catalog.Catalog
	queue   *queue
	report  *report.Report
	rules   atomic.Pointer[generations]
	// clients holds a client for each open conversation.
	clients sync.Map

	ctx        context.Context // ends, with the reason, when mirroring stops
	cancel     context.CancelCauseFunc
	ended      chan struct{}
	divergence atomic.Pointer[divergence]
	sameServer atomic.Bool
	skipped    [len(skipNames)]atomic.Uint64
}

// Open starts a mirror. It needs no answer from the shadow until the first statement.
func Open(ctx context.Context, options Options, rules Rules) (*Mirror, error) {
	options.URL.Database = "" // each conversation has its client's
	m := &Mirror{options: options, log: options.Logger, queue: newQueue(options.QueueBytes), report: report.New(), ended: make(chan struct{})}
	var err error
	if m.ledger, err = routing.OpenLedger(ctx, routing.LedgerOptions{Dir: options.Dir}); err != nil {
		return nil, fmt.Errorf("the shadow: %w", err)
	}
	m.ctx, m.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	m.catalog = catalog.New(m.ctx, options.URL, options.Timeout)
	if err = m.SetRules(rules); err == nil {
		err = m.recall()
	}
	if err != nil {
		m.cancel(err)
		return nil, errors.Join(err, m.ledger.Close())
	}
	m.log.Info("mirroring", zap.Stringer("shadow", options.URL), zap.Int("rules", len(rules.Shadow.Rules())))
	go m.run()
	return m, nil
}

var errDrained = errors.New("the queue is drained")

func (m *Mirror) run() {
	defer close(m.ended)
	r := newReplayer(m)
	defer r.close()
	if err := r.run(); !errors.Is(err, errDrained) {
		m.Stop(err)
		m.queue.discard()
		m.log.Error("the shadow has diverged; mirroring has stopped", zap.Time("since", m.divergence.Load().Since), zap.Error(context.Cause(m.ctx)))
	}
	if err := m.remember(false); err != nil {
		m.log.Error("cannot record the shadow's state", zap.Error(err))
	}
}

// Stop ends mirroring for good. It does not block.
func (m *Mirror) Stop(why error) {
	if m.stopped() {
		return
	}
	m.divergence.CompareAndSwap(nil, &divergence{Since: m.queue.oldest(), Reason: why.Error()})
	m.cancel(why)
}

func (m *Mirror) stopped() bool { return m.ctx.Err() != nil }

// reserve takes room in the queue, and stops the mirror if there is none.
func (m *Mirror) reserve(bytes int) bool {
	if !m.stopped() && !m.queue.reserve(bytes) {
		m.Stop(fmt.Errorf("the queue overflowed its %d bytes: the shadow is too slow, or a transaction is larger than shadow.queue-bytes",
			m.options.QueueBytes))
	}
	return !m.stopped()
}

// Close must follow the end of every conversation. It gives the shadow some time to catch up.
func (m *Mirror) Close(patience time.Duration) error {
	m.queue.close()
	defer time.AfterFunc(patience, func() { m.Stop(errors.New("the shadow had not caught up when the drain timed out")) }).Stop()
	<-m.ended
	m.cancel(errDrained)
	return m.ledger.Close()
}

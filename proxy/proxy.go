// Package proxy listens for MySQL clients and gives each a session with the target.
// It also serves the admin pages, and reloads and drains without losing a statement.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

// ErrTooManyConnections is a client beyond [Settings.MaxConnections].
const ErrTooManyConnections routing.Cause = "ErrTooManyConnections"

// ErrOwnAddress is a target that is the proxy itself.
var ErrOwnAddress = errors.New("the target is the proxy's own address")

// Options are what is fixed for a proxy's life.
type Options struct {
	// Listen is host:port, or the path of a Unix socket. So is Admin, which may be empty.
	Listen, Admin string
	// Ledger stays the caller's to close. If it is nil, ownership is remembered only in memory.
	Ledger *routing.Ledger
	// EventLoops is how many event loops carry the connections, on Linux. With none, Go's scheduler does, which costs
	// more for each small statement. Each loop occupies one of GOMAXPROCS, so raise that by as many. A relay uses none.
	EventLoops int
	// Logger may be nil.
	Logger *zap.Logger
	// Collectors and Pages, by path, add to the admin port.
	Collectors []prometheus.Collector
	Pages      map[string]http.Handler
}

// Settings are what a reload replaces.
type Settings struct {
	Router *routing.Router
	// Session needs only its Target. The proxy sets Rewriter, Logger and Observer.
	Session session.Options
	// CacheBytes bounds the plan cache. Zero is the default size.
	CacheBytes int
	// MaxConnections counts clients that are still logging in too. Zero is no limit.
	MaxConnections int
	// DrainTimeout is how long open transactions have to finish at shutdown.
	DrainTimeout time.Duration

	// OnAdopt, if set, is called once these settings can no longer be refused, just before they are in force.
	OnAdopt func()
	// Move, if set, is called by [Proxy.Reload] to bring the target and the ledger in line with Router.
	// No statement runs meanwhile and no transaction is open: clients wait, and then go on under the new rules.
	// If it fails they go on under the old ones.
	Move func() error
	// HoldTimeout is how long statements and transactions have to finish before Move. After it the reload is refused.
	// Zero is 30 seconds.
	HoldTimeout time.Duration
}

// Proxy is safe for concurrent use.
type Proxy struct {
	options      Options
	log          *zap.Logger
	clients      net.Listener
	admin        net.Listener // nil without an admin port
	loops        *transport.Loops
	metrics      *metrics
	ledgerCheck  sharedCheck
	targetCheck  sharedCheck
	settings     atomic.Pointer[Settings]
	reloading    sync.Mutex
	shuttingDown atomic.Bool
	running      sync.WaitGroup
	sessions     sessionSet
}

// Listen checks the settings and opens the ports. The caller must go on to [Proxy.Serve], which closes them.
func Listen(options Options, settings Settings) (*Proxy, error) {
	if options.Ledger == nil {
		options.Ledger = routing.NewLedger()
	}
	if options.Logger == nil {
		options.Logger = zap.NewNop()
	}
	p := &Proxy{options: options, log: options.Logger}
	if err := p.open(settings); err != nil {
		for _, port := range []net.Listener{p.clients, p.admin} {
			if port != nil {
				_ = port.Close()
			}
		}
		return nil, err
	}
	return p, nil
}

func (p *Proxy) open(settings Settings) (err error) {
	p.metrics, err = newMetrics(p)
	if err != nil {
		return err
	}
	if settings.Session.Relay != nil {
		p.metrics.watchRelay(settings.Session.Relay)
	}
	if settings.Router != nil { // before a port opens, as whoever sees it open takes the proxy to be up
		if err := p.options.Ledger.Enforce(settings.Router); err != nil {
			return err
		}
	}
	if p.options.Admin != "" {
		p.admin, err = listen(p.options.Admin)
	}
	if err != nil {
		return fmt.Errorf("cannot open the admin port: %w", err)
	}
	p.clients, err = listen(p.options.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen for clients: %w", err)
	}
	if err := p.checkSettings(settings); err != nil {
		return err
	}
	if settings.Session.Relay == nil { // a dump is one long transfer, and takes two goroutines
		p.loops, err = transport.StartLoops(p.options.EventLoops)
	}
	if err != nil {
		return err
	}
	p.adopt(settings)
	return nil
}

// Addr returns where clients connect.
func (p *Proxy) Addr() net.Addr { return p.clients.Addr() }

func (p *Proxy) sessionOptions() *session.Options { return &p.settings.Load().Session }

// Serve accepts clients until ctx ends. It then lets open transactions
// finish, up to the drain timeout, and returns when every connection is closed.
func (p *Proxy) Serve(ctx context.Context) {
	p.announce()
	defer p.loops.Close()
	alive, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	defer p.serveAdmin(alive)()
	accepting, stopAccepting := context.WithCancel(alive)
	defer stopAccepting()
	context.AfterFunc(ctx, func() {
		p.shuttingDown.Store(true)
		stopAccepting()
	})
	transport.Acceptor{
		Loops:    p.loops,
		Accepted: func(client net.Conn) func() { return p.admit(alive, client) },
		Failed:   func(err error) { p.log.Error("cannot accept a client", zap.Error(err)) },
	}.Serve(accepting, p.clients)
	p.drain(cutOff)
}

func (p *Proxy) announce() {
	settings := p.settings.Load()
	p.log.Info("listening", zap.Stringer("address", p.Addr()),
		zap.String("target", settings.Session.Target.Address), zap.Int("rules", len(settings.Router.Rules())))
	if beyondLoopback(p.clients) {
		p.log.Warn("listening beyond loopback: the target sees every client as coming from this host, " +
			"so its grants for this host reach them all")
	}
	if p.admin != nil && beyondLoopback(p.admin) {
		p.log.Warn("the admin port is open beyond loopback, and asks for no login")
	}
}

// admit returns the conversation with a new client, which must be run.
func (p *Proxy) admit(ctx context.Context, client net.Conn) func() {
	s := session.New(client, p.sessionOptions)
	limit := p.settings.Load().MaxConnections
	admitted := p.sessions.add(s, limit)
	p.running.Add(1)
	return func() {
		defer p.running.Done()
		if !admitted {
			p.metrics.ended(session.Denied)
			s.Reject(fmt.Errorf("%w: the proxy has its %d connections; close some or raise --max-connections",
				ErrTooManyConnections, limit))
			return
		}
		p.metrics.ended(s.Run(ctx))
		p.sessions.remove(s)
	}
}

func (p *Proxy) drain(cutOff func()) {
	open, timeout := p.sessions.list(), p.settings.Load().DrainTimeout
	p.log.Info("draining", zap.Int("connections", len(open)), zap.Duration("timeout", timeout))
	for _, s := range open {
		s.Drain()
	}
	defer time.AfterFunc(timeout, func() {
		if left := p.sessions.count(); left > 0 {
			p.log.Warn("the drain timed out; the target rolls back what is still open", zap.Int("connections", left))
		}
		cutOff()
	}).Stop()
	p.running.Wait()
	p.log.Info("stopped")
}

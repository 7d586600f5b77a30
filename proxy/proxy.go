// Package proxy listens for MySQL clients and gives each a session with the target.
// It also serves the admin pages, and reloads and drains without losing a statement.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

// ErrTooManyConnections is a client beyond [Settings.MaxConnections].
const ErrTooManyConnections routing.Cause = "ErrTooManyConnections"

// acceptPause keeps the proxy from spinning while it is out of descriptors.
const acceptPause = 100 * time.Millisecond

// Options are what is fixed for a proxy's life.
type Options struct {
	// Listen is host:port, or the path of a Unix socket. So is Admin, which may be empty.
	Listen, Admin string
	// Ledger stays the caller's to close. If it is nil, ownership is remembered only in memory.
	Ledger *routing.Ledger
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
}

// Proxy is safe for concurrent use.
type Proxy struct {
	options       Options
	log           *zap.Logger
	clients       net.Listener
	admin         net.Listener // nil without an admin port
	metrics       *metrics
	reachability  reachability
	settings      atomic.Pointer[Settings]
	reloading     sync.Mutex
	shuttingDown  atomic.Bool
	running       sync.WaitGroup
	sessionsMutex sync.Mutex
	sessions      map[*session.Session]struct{}
}

// Listen checks the settings and opens the ports. The caller must go on to [Proxy.Serve], which closes them.
func Listen(options Options, settings Settings) (*Proxy, error) {
	if options.Ledger == nil {
		options.Ledger = routing.NewLedger()
	}
	if options.Logger == nil {
		options.Logger = zap.NewNop()
	}
	p := &Proxy{options: options, log: options.Logger, sessions: map[*session.Session]struct{}{}}
	var err error
	if p.metrics, err = newMetrics(p); err != nil {
		return nil, err
	}
	if err := p.adopt(settings); err != nil {
		return nil, err
	}
	if settings.Session.Relay != nil {
		p.metrics.watchRelay(settings.Session.Relay)
	}
	if options.Admin != "" {
		if p.admin, err = listen(options.Admin); err != nil {
			return nil, fmt.Errorf("cannot open the admin port: %w", err)
		}
	}
	if p.clients, err = listen(options.Listen); err != nil {
		if p.admin != nil {
			_ = p.admin.Close()
		}
		return nil, fmt.Errorf("cannot listen for clients: %w", err)
	}
	return p, nil
}

// Addr returns where clients connect.
func (p *Proxy) Addr() net.Addr { return p.clients.Addr() }

// Reload replaces the settings with those that load returns. On any error the old ones stay.
// New connections get all of them, and open ones get the rules between transactions.
func (p *Proxy) Reload(load func() (Settings, error)) error {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	settings, err := load()
	if err == nil {
		err = p.adopt(settings)
	}
	p.metrics.reloaded(err == nil)
	return err
}

func (p *Proxy) adopt(settings Settings) error {
	if settings.Router == nil || settings.Session.Target.Address == "" {
		return errors.New("the settings need a Router and a Session.Target.Address")
	}
	if err := p.options.Ledger.Validate(settings.Router); err != nil {
		return err
	}
	rewriter := rewrite.New(settings.Router, rewrite.Options{Ledger: p.options.Ledger, CacheBytes: settings.CacheBytes})
	settings.Session.Rewriter, settings.Session.Logger, settings.Session.Observer = rewriter, p.log, p.metrics
	p.metrics.rewrites.follow(rewriter)
	p.settings.Store(&settings)
	return nil
}

func (p *Proxy) sessionOptions() *session.Options { return &p.settings.Load().Session }

// Serve accepts clients until ctx ends. It then lets open transactions
// finish, up to the drain timeout, and returns when every connection is closed.
func (p *Proxy) Serve(ctx context.Context) {
	p.announce()
	defer p.serveAdmin()()
	alive, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	context.AfterFunc(ctx, func() {
		p.shuttingDown.Store(true)
		_ = p.clients.Close()
	})
	for {
		client, err := p.clients.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		}
		if err != nil {
			p.log.Error("cannot accept a client", zap.Error(err))
			time.Sleep(acceptPause)
			continue
		}
		p.start(alive, client)
	}
	p.drain(cutOff)
}

func (p *Proxy) announce() {
	settings := p.settings.Load()
	p.log.Info("listening", zap.Stringer("address", p.Addr()),
		zap.String("target", settings.Session.Target.Address), zap.Int("rules", len(settings.Router.Rules())))
	if beyondLoopback(p.clients) {
		p.log.Warn("listening beyond loopback: the target sees every client as coming from this host, so its grants for this host reach them all")
	}
	if p.admin != nil && beyondLoopback(p.admin) {
		p.log.Warn("the admin port is open beyond loopback, and asks for no login")
	}
}

func (p *Proxy) start(ctx context.Context, client net.Conn) {
	s := session.New(client, p.sessionOptions)
	if limit := p.settings.Load().MaxConnections; !p.admit(s, limit) {
		s.Reject(fmt.Errorf("%w: the proxy has its %d connections; close some or raise --max-connections", ErrTooManyConnections, limit))
		p.metrics.ended(session.Denied)
		return
	}
	p.running.Go(func() {
		p.metrics.ended(s.Run(ctx))
		p.sessionsMutex.Lock()
		defer p.sessionsMutex.Unlock()
		delete(p.sessions, s)
	})
}

func (p *Proxy) admit(s *session.Session, limit int) bool {
	p.sessionsMutex.Lock()
	defer p.sessionsMutex.Unlock()
	if limit > 0 && len(p.sessions) >= limit {
		return false
	}
	p.sessions[s] = struct{}{}
	return true
}

func (p *Proxy) openSessions() []*session.Session {
	p.sessionsMutex.Lock()
	defer p.sessionsMutex.Unlock()
	return slices.Collect(maps.Keys(p.sessions))
}

func (p *Proxy) drain(cutOff func()) {
	open, timeout := p.openSessions(), p.settings.Load().DrainTimeout
	p.log.Info("draining", zap.Int("connections", len(open)), zap.Duration("timeout", timeout))
	for _, s := range open {
		s.Drain()
	}
	defer time.AfterFunc(timeout, func() {
		if left := len(p.openSessions()); left > 0 {
			p.log.Warn("the drain timed out; the target rolls back what is still open", zap.Int("connections", left))
		}
		cutOff()
	}).Stop()
	p.running.Wait()
	p.log.Info("stopped")
}

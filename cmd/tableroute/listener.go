package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/urfave/cli/v2"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/proxy"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

// listenerFlags returns a command's own flags among those of every command that takes clients.
func listenerFlags(own ...cli.Flag) []cli.Flag {
	return withSharedFlags(slices.Concat(own, []cli.Flag{
		setting("listen", "take clients on `ADDR`: host:port, or the path of a Unix socket"),
		setting("admin", "serve metrics, health checks and status over HTTP on `ADDR`"),
	}, stateFlags(), []cli.Flag{
		setting("tls-mode", "TLS for clients is `MODE`: optional, required or disabled"),
		setting("tls-cert", "offer clients the certificate in `FILE`, not a self-signed one"),
		setting("tls-key", "the private key of that certificate is in `FILE`"),
		setting("tls-client-ca", "take only clients with a certificate that the authority in `FILE` signed"),
		setting("lend-identity", "let every client pass at the server for having the proxy's `TRAIT`: socket, certificate or tls"),
		setting("target-compression", "compress the way to the server with `METHOD`: client (as each client does), none, zlib or zstd"),
		setting("max-connections", "refuse clients beyond `N`; 0 is no limit"),
		setting("max-packet-bytes", "end a connection that sends a command above `SIZE`"),
		setting("cache-bytes", "keep up to `SIZE` of rewriting plans (default: 64MiB)"),
		setting("login-timeout", "allow `TIME` to reach the server, and again to log in"),
		setting("client-stall-timeout", "end a client that stops for `TIME` within a command or its reply; 0 is never"),
		setting("target-stall-timeout", "end a connection whose server is silent for `TIME` during a command; 0 is never"),
		setting("drain-timeout", "on SIGTERM, give open transactions `TIME` to finish"),
	})...)
}

// listener is a command that stands between clients and a server.
type listener struct {
	invocation
	flag     string // the one that names the server
	upstream func(*config.Config) dburl.URL
	// attach may add to the admin port, and returns what to call after the drain.
	attach func(*proxy.Options) (detach func() error, err error)
	// adapt may add to the settings at the start and at each reload.
	adapt func(*config.Config, *proxy.Settings) error
	// ledger, if set, opens the ledger in another way than usual.
	ledger func() (*routing.Ledger, error)
}

func (l listener) run() error {
	// Signals are caught before the port opens: whoever sees it open may send one.
	ctx, stop := signal.NotifyContext(l.Context.Context, syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait for the drain
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	if l.upstream(l.config).IsZero() {
		return usagef("%s needs a server; give --%s host:port", l.Command.Name, l.flag)
	}
	if l.upstream(l.config).User != "" && !l.config.Move.OnReload {
		l.log.Info("clients log in with their own accounts; the login in " + l.flag + " is not used for them")
	}
	if l.ledger == nil {
		l.ledger = l.openLedger
	}
	ledger, err := l.ledger()
	if err != nil {
		return err
	}
	options := proxy.Options{Listen: l.config.Listen, Admin: l.config.Admin, Ledger: ledger, Logger: l.log}
	if l.Command.Name == "serve" && l.config.EventLoops && runtime.GOOS == "linux" {
		options.EventLoops = reserveEventLoops()
	}
	detach := func() error { return nil }
	if l.attach != nil {
		if detach, err = l.attach(&options); err != nil {
			return errors.Join(err, ledger.Close())
		}
	}
	options.Collectors = append(options.Collectors, l.lostLines)
	return errors.Join(l.serve(ctx, hangUps, options), detach(), ledger.Close())
}

// reserveEventLoops returns the number of cores, and doubles Go's processors, since a loop keeps one while it waits.
var reserveEventLoops = sync.OnceValue(func() int {
	cores := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(2 * cores)
	return cores
})

func (l listener) serve(ctx context.Context, hangUps <-chan os.Signal, options proxy.Options) error {
	settings, err := l.settings(l.config, l.router)
	if err != nil {
		return usageError{err}
	}
	p, err := proxy.Listen(options, settings)
	if errors.Is(err, proxy.ErrOwnAddress) {
		return usageError{err}
	}
	if err != nil {
		return err
	}
	go l.reloadOn(ctx, hangUps, p, options.Ledger)
	p.Serve(ctx)
	return nil
}

func (l listener) reloadOn(ctx context.Context, hangUps <-chan os.Signal, p *proxy.Proxy, ledger *routing.Ledger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangUps:
		}
		if err := p.Reload(func() (proxy.Settings, error) { return l.reloadSettings(ledger) }); err != nil {
			l.log.Error("reload failed; the old settings stay", zap.Error(err))
		} else {
			l.log.Info("reloaded")
		}
	}
}

func (l listener) reloadSettings(ledger *routing.Ledger) (proxy.Settings, error) {
	next, router, err := loadConfig(l.Context)
	if err != nil {
		return proxy.Settings{}, err
	}
	if old := l.config; next.Listen != old.Listen || next.Admin != old.Admin || next.State != old.State ||
		next.Origin != old.Origin ||
		l.upstream(next).Address != l.upstream(old).Address {
		return proxy.Settings{}, errors.New("a reload cannot change listen, admin, state or the address of the " + l.flag +
			", nor origin; restart for that")
	}
	settings, err := l.settings(next, router)
	if err != nil {
		return settings, err
	}
	err = l.moveOnReload(next, ledger, &settings)
	return settings, err
}

func (l listener) settings(c *config.Config, router *routing.Router) (proxy.Settings, error) {
	target, err := secureTarget(l.upstream(c), c.LendIdentity)
	if err != nil {
		return proxy.Settings{}, err
	}
	if c.TargetCompression != "client" {
		target.Compression = session.Compression(c.TargetCompression)
	}
	clientTLS, err := secureClients(c.TLS, c.State.Dir)
	if err != nil {
		return proxy.Settings{}, err
	}
	settings := proxy.Settings{
		Router: router,
		Session: session.Options{
			Target: target, TLS: clientTLS, RequireTLS: c.TLS.Mode == "required" || c.TLS.ClientCA != "",
			Limits: session.Limits{
				LoginTimeout: c.Limits.LoginTimeout, PacketBytes: int(c.Limits.MaxPacketBytes),
				ClientStall: c.Limits.ClientStallTimeout, TargetStall: c.Limits.TargetStallTimeout,
			},
		},
		CacheBytes: int(c.Limits.CacheBytes), MaxConnections: c.Limits.MaxConnections, DrainTimeout: c.Limits.DrainTimeout,
	}
	if l.adapt != nil {
		err = l.adapt(c, &settings)
	}
	return settings, err
}

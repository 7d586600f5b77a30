package main

import (
	"errors"
	"net/http"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tableroute/tableroute/cmd/internal/shadow"
	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/proxy"
)

// mirroring ties the [shadow] section to a proxy.
type mirroring struct {
	invocation
	mirror *shadow.Mirror // nil without a shadow
}

// attach opens the mirror, if there is a shadow, once the listener has its ledger.
func (m *mirroring) attach(options *proxy.Options) (detach func() error, err error) {
	return m.close, m.open(options)
}

func (m *mirroring) open(options *proxy.Options) error {
	c := m.config.Shadow
	switch {
	case c.Target.IsZero() && len(c.Dispatchers) > 0:
		return usagef("the shadow has rules but no server; set shadow.target")
	case c.Target.IsZero():
		return nil
	case c.Target.User == "":
		return usagef("the shadow needs an account; write shadow.target as mysql://user:password@host:port")
	case m.config.State.Dir == "":
		return usagef("the shadow needs a folder for its ledger; give --state-dir")
	case c.QueueBytes <= 0 || c.Timeout <= 0:
		return usagef("shadow.queue-bytes and shadow.timeout must be above 0")
	}
	router, err := m.config.ShadowRouter()
	if err != nil {
		return usageError{err}
	}
	m.mirror, err = shadow.Open(m.Context.Context, shadow.Options{
		URL: c.Target, Dir: filepath.Join(m.config.State.Dir, "shadow"), PrimaryLedger: options.Ledger, Logger: m.log,
		QueueBytes: int(c.QueueBytes), Timeout: c.Timeout, CompareResults: c.CompareResults, SameServer: c.SameServer,
	}, shadow.Rules{Primary: m.router, Shadow: router})
	if err == nil {
		options.Collectors, options.Pages = []prometheus.Collector{m.mirror}, map[string]http.Handler{"/shadow": m.mirror}
	}
	return err
}

// adapt gives the mirror a config's rules, and the proxy its tap.
func (m *mirroring) adapt(next *config.Config, settings *proxy.Settings) error {
	old, now := m.config.Shadow, next.Shadow
	switch {
	case now.Target.IsZero() && m.mirror == nil:
		return nil
	case now.Target.IsZero():
		m.mirror.Stop(errors.New("a reload removed the shadow"))
		return nil
	case now.Target.String() != old.Target.String() || now.QueueBytes != old.QueueBytes || now.Timeout != old.Timeout ||
		now.CompareResults != old.CompareResults || now.SameServer != old.SameServer:
		return errors.New("a reload can change the shadow's rules or remove it; restart for its other settings")
	}
	settings.Session.Tap = m.mirror.Tap
	if next == m.config {
		return nil
	}
	router, err := next.ShadowRouter()
	if err != nil {
		return err
	}
	return m.mirror.SetRules(shadow.Rules{Primary: settings.Router, Shadow: router})
}

// close lets the shadow catch up, after the proxy's own drain.
func (m *mirroring) close() error {
	if m.mirror == nil {
		return nil
	}
	return m.mirror.Close(m.config.Limits.DrainTimeout)
}

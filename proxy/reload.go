package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/session"
)

const defaultHoldTimeout = 30 * time.Second

// holdPoll is how often the sessions are looked at while a hold waits for them. Polling spares them a shared lock.
const holdPoll = 2 * time.Millisecond

// Reload replaces the settings with those that load returns. On any error the old ones stay.
// New connections get all of them, and open ones get the rules between transactions.
func (p *Proxy) Reload(load func() (Settings, error)) error {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	err := p.reload(load)
	p.metrics.reloaded(err == nil)
	return err
}

func (p *Proxy) reload(load func() (Settings, error)) error {
	settings, err := load()
	if err != nil {
		return err
	}
	if err := p.checkSettings(settings); err != nil {
		return err
	}
	if settings.Move != nil {
		defer p.holdStatements()()
		if err := p.awaitQuiet(cmp.Or(settings.HoldTimeout, defaultHoldTimeout)); err != nil {
			return err
		}
		if err := settings.Move(); err != nil {
			return err
		}
	}
	if err := p.options.Ledger.Enforce(settings.Router); err != nil {
		return err
	}
	p.adopt(settings)
	return nil
}

func (p *Proxy) checkSettings(settings Settings) error {
	target := settings.Session.Target
	switch {
	case settings.Router == nil || target.Address == "":
		return errors.New("the settings need a Router and a Session.Target.Address")
	case reaches(target.Address, p.Addr()):
		return fmt.Errorf("%w: %s is where this proxy listens; give the address of the server",
			ErrOwnAddress, target.Address)
	}
	return nil
}

// adopt puts settings in force. It cannot fail, so a reload that is refused has changed nothing.
func (p *Proxy) adopt(settings Settings) {
	rewriter := rewrite.New(settings.Router, rewrite.Options{
		Ledger: p.options.Ledger, CacheBytes: settings.CacheBytes,
		KeepHistories: true,
	})
	settings.Session.Rewriter, settings.Session.Logger, settings.Session.Observer = rewriter, p.log, p.metrics
	if settings.OnAdopt != nil {
		settings.OnAdopt()
	}
	p.metrics.rewrites.follow(rewriter)
	p.settings.Store(&settings)
}

// holdStatements makes logins, and commands outside a transaction, wait until release is called.
func (p *Proxy) holdStatements() (release func()) {
	released := make(chan struct{})
	p.sessions.setHold(released)
	return func() {
		p.sessions.setHold(nil)
		close(released)
	}
}

// awaitQuiet waits until no session has a statement running or a transaction open.
func (p *Proxy) awaitQuiet(timeout time.Duration) error {
	active := p.sessions.list()
	for deadline := time.Now().Add(timeout); ; time.Sleep(holdPoll) {
		active = slices.DeleteFunc(active, (*session.Session).Quiet)
		switch {
		case len(active) == 0:
			return nil
		case p.shuttingDown.Load():
			return errors.New("the proxy is shutting down")
		case time.Now().After(deadline):
			first := active[0].Info()
			return fmt.Errorf("nothing was moved: after %s, %d connections still run a statement or hold locks, "+
				"such as connection %d (%s); end them and reload again",
				timeout, len(active), first.ConnectionID, first.State)
		}
	}
}

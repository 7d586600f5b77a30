package shadow

import (
	"fmt"

	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/fence"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

// planCacheBytes is for each of the shadow's rewriters.
const planCacheBytes = 16 << 20

// Rules are what a reload replaces. Both must have the same filters: the target
// never saw a filtered statement, so it has not checked the client's right to run it.
type Rules struct{ Primary, Shadow *routing.Router }

// generation is one set of rules, with the sessions' options for a shadow on its own server and on the target's.
type generation struct {
	Rules
	open, fenced *session.Options
}

// generations keeps the old rules for a client that the proxy has not yet moved to the new ones.
type generations struct{ current, previous *generation }

// SetRules takes effect for each client when its statements are first routed by rules.Primary.
func (m *Mirror) SetRules(rules Rules) error {
	if err := m.options.PrimaryLedger.Validate(rules.Primary); err != nil {
		return err
	}
	if err := m.ledger.Validate(rules.Shadow); err != nil {
		return fmt.Errorf("the shadow: %w", err)
	}
	target, err := session.TargetAt(m.options.URL)
	if err != nil {
		return fmt.Errorf("the shadow: %w", err)
	}
	options := func(guard profile.Guard) *session.Options {
		return &session.Options{
			Rewriter: rewrite.New(rules.Shadow, rewrite.Options{Ledger: m.ledger, CacheBytes: planCacheBytes, Guard: guard}),
			Target:   target, Limits: session.Limits{LoginTimeout: m.options.URL.Timeout()},
		}
	}
	f := fence.Fence{
		Primary: fence.Side{Router: rules.Primary, Ledger: m.options.PrimaryLedger},
		Shadow:  fence.Side{Router: rules.Shadow, Ledger: m.ledger},
		Catalog: m.catalog,
	}
	next := &generations{current: &generation{rules, options(nil), options(f.Check)}}
	if old := m.rules.Load(); old != nil {
		next.previous = old.current
	}
	m.rules.Store(next)
	return nil
}

// generationOf returns the rules that go with the primary's.
func (m *Mirror) generationOf(primary *routing.Router) *generation {
	known := m.rules.Load()
	if known.previous != nil && known.previous.Primary == primary {
		return known.previous
	}
	return known.current
}

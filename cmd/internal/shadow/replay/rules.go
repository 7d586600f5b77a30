package replay

import (
	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/cmd/internal/shadow/fence"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

// planCacheBytes is for each rewriter.
const planCacheBytes = 16 << 20

// Side is a server, and how source names are routed there.
type Side struct {
	// URL needs an account for the shadow. With one for the primary too, its plans can be shown.
	URL    dburl.URL
	Router *routing.Router
	Ledger *routing.Ledger
}

// Rules say how statements reach the shadow, and how they reached the target.
type Rules struct {
	shadow, primary route
	fenced          *session.Options // for a shadow on the target's server
}

type route struct {
	Side
	options *session.Options
}

// NewRules fails if a URL's TLS settings cannot be used.
func NewRules(primary, shadow Side, objects catalog.Reader) (*Rules, error) {
	guard := fence.Fence{
		Primary: fence.Side{Router: primary.Router, Ledger: primary.Ledger},
		Shadow:  fence.Side{Router: shadow.Router, Ledger: shadow.Ledger},
		Catalog: objects,
	}
	r := &Rules{shadow: route{Side: shadow}, primary: route{Side: primary}}
	r.shadow.URL.Database, r.primary.URL.Database = "", "" // each connection has its client's
	var err error
	r.shadow.options, err = shadow.sessionOptions(nil)
	if err != nil {
		return nil, err
	}
	r.fenced, err = shadow.sessionOptions(guard.Check)
	if err != nil {
		return nil, err
	}
	if primary.URL.User != "" {
		r.primary.options, err = primary.sessionOptions(nil)
	}
	return r, err
}

func (s Side) sessionOptions(guard profile.Guard) (*session.Options, error) {
	target, err := session.TargetAt(s.URL)
	return &session.Options{
		Rewriter: rewrite.New(s.Router, rewrite.Options{Ledger: s.Ledger, CacheBytes: planCacheBytes, Guard: guard}),
		Target:   target, Limits: session.Limits{LoginTimeout: s.URL.Timeout()},
	}, err
}

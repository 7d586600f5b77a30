package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/session"
)

const (
	adminTimeout = 10 * time.Second
	// probeInterval keeps eager health checks from flooding the target.
	probeInterval = time.Second
)

func (p *Proxy) serveAdmin() (stop func()) {
	if p.admin == nil {
		return func() {}
	}
	server := &http.Server{Handler: p.adminPages(), ReadHeaderTimeout: adminTimeout, IdleTimeout: time.Minute, ErrorLog: zap.NewStdLog(p.log)}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(p.admin); !errors.Is(err, http.ErrServerClosed) {
			p.log.Error("the admin port has failed", zap.Error(err))
		}
	})
	return func() {
		_ = server.Close()
		serving.Wait()
	}
}

func (p *Proxy) adminPages() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(p.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", p.showReadiness)
	mux.HandleFunc("GET /routes", p.showRoutes)
	mux.HandleFunc("GET /connections", p.showConnections)
	// pprof's cmdline page is left out: a command line may hold a password.
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	for path, page := range p.options.Pages {
		mux.Handle("GET "+path, page)
	}
	return mux
}

func (p *Proxy) showReadiness(w http.ResponseWriter, request *http.Request) {
	if err := p.ready(request.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (p *Proxy) ready(ctx context.Context) error {
	if p.shuttingDown.Load() {
		return errors.New("draining")
	}
	if _, err := p.options.Ledger.Epoch(); err != nil {
		return err
	}
	return p.reachability.check(ctx, p.sessionOptions().Target)
}

// reachability is the result of the latest probe of the target.
type reachability struct {
	mu      sync.Mutex
	checked time.Time
	err     error
}

func (r *reachability) check(ctx context.Context, target session.Target) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) >= probeInterval {
		r.err = target.Probe(context.WithoutCancel(ctx)) // others share the answer
		r.checked = time.Now()
	}
	return r.err
}

type ruleView struct {
	Rule         int      `json:"rule"`
	Matcher      []string `json:"matcher,omitempty"`
	Like         []string `json:"like,omitempty"`
	TargetSchema string   `json:"target_schema,omitempty"`
	TargetTable  string   `json:"target_table,omitempty"`
}

type objectView struct {
	Kind   string `json:"kind"`
	Source string `json:"source"`
	Target string `json:"target"`
}

func (p *Proxy) showRoutes(w http.ResponseWriter, _ *http.Request) {
	page := struct {
		Rules   []ruleView   `json:"rules"`
		Objects []objectView `json:"objects"`
	}{[]ruleView{}, []objectView{}}
	for i, rule := range p.settings.Load().Router.Rules() {
		page.Rules = append(page.Rules, ruleView{i + 1, rule.Matcher, rule.Like, rule.TargetSchema, rule.TargetTable})
	}
	for _, entry := range p.options.Ledger.Entries() {
		page.Objects = append(page.Objects, objectView{entry.Kind.String(), entry.Source.String(), entry.Target.String()})
	}
	writeJSON(w, page)
}

func (p *Proxy) showConnections(w http.ResponseWriter, _ *http.Request) {
	page := []session.Info{}
	for _, s := range p.openSessions() {
		page = append(page, s.Info())
	}
	slices.SortFunc(page, func(a, b session.Info) int { return a.Started.Compare(b.Started) })
	writeJSON(w, page)
}

func writeJSON[Page any](w http.ResponseWriter, page Page) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(page) // fails only if the reader has gone
}

package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/session"
)

const (
	adminTimeout = 10 * time.Second
	// defaultShapes is the length of each list on /shapes.
	defaultShapes = "20"
)

func (p *Proxy) serveAdmin(alive context.Context) (stop func()) {
	if p.admin == nil {
		return func() {}
	}
	server := &http.Server{
		Handler: p.adminPages(alive), ErrorLog: zap.NewStdLog(p.log),
		ReadHeaderTimeout: adminTimeout, IdleTimeout: time.Minute,
	}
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

func (p *Proxy) adminPages(alive context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(p.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { p.showReadiness(alive, w) })
	mux.HandleFunc("GET /shapes", p.showShapes)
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

func (p *Proxy) showReadiness(alive context.Context, w http.ResponseWriter) {
	if err := p.ready(alive); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (p *Proxy) showShapes(w http.ResponseWriter, request *http.Request) {
	limit, err := strconv.Atoi(cmp.Or(request.URL.Query().Get("limit"), defaultShapes))
	if err != nil || limit < 1 {
		http.Error(w, "limit must be a number above 0", http.StatusBadRequest)
		return
	}
	writeJSON(w, p.metrics.shapes.Report(limit))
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
		page.Objects = append(page.Objects,
			objectView{entry.Kind.String(), entry.Source.String(), entry.Target.String()})
	}
	writeJSON(w, page)
}

func (p *Proxy) showConnections(w http.ResponseWriter, _ *http.Request) {
	page := []session.Info{}
	for _, s := range p.sessions.list() {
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

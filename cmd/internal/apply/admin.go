package apply

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler returns the pages of the admin port, with any further metrics.
func (e *Engine) Handler(more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(more...)
	registry.MustRegister(collector{e}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", e.showReadiness)
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(e.Status()) // It fails only if the client has gone.
	})
	// pprof's cmdline page is left out: a command line may hold a password.
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	return mux
}

func (e *Engine) showReadiness(w http.ResponseWriter, _ *http.Request) {
	for _, origin := range e.Status().Origins {
		if origin.Error != "" {
			http.Error(w, fmt.Sprintf("origin %q: %s", origin.Origin, origin.Error), http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

type metric struct {
	name, help string
	kind       prometheus.ValueType
	value      func(OriginStatus) float64
}

var metrics = []metric{
	{"tableroute_apply_rows_total", "Row changes committed.",
		prometheus.CounterValue, func(s OriginStatus) float64 { return float64(s.Rows) }},
	{"tableroute_apply_transactions_total", "Source transactions with row changes committed.",
		prometheus.CounterValue, func(s OriginStatus) float64 { return float64(s.Transactions) }},
	{"tableroute_apply_schema_changes_total", "Schema changes applied.",
		prometheus.CounterValue, func(s OriginStatus) float64 { return float64(s.SchemaChanges) }},
	{"tableroute_apply_conflicts_total", "Changes that a conflict rule rejected.",
		prometheus.CounterValue, func(s OriginStatus) float64 { return float64(s.Conflicts) }},
	{"tableroute_apply_reconnects_total", "Attempts to reach the target again.",
		prometheus.CounterValue, func(s OriginStatus) float64 { return float64(s.Reconnects) }},
	{"tableroute_apply_lag_seconds", "Age of the oldest source transaction that was read and is not committed.",
		prometheus.GaugeValue, func(s OriginStatus) float64 { return s.LagSeconds }},
	{"tableroute_apply_backlog", "Rows left to copy, or records left to read.",
		prometheus.GaugeValue, func(s OriginStatus) float64 { return float64(s.Backlog) }},
}

func (m metric) description() *prometheus.Desc {
	return prometheus.NewDesc(m.name, m.help, []string{"origin"}, nil)
}

type collector struct{ engine *Engine }

func (collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, m := range metrics {
		descriptions <- m.description()
	}
}

func (c collector) Collect(values chan<- prometheus.Metric) {
	for _, origin := range c.engine.Status().Origins {
		for _, m := range metrics {
			values <- prometheus.MustNewConstMetric(m.description(), m.kind, m.value(origin), origin.Origin)
		}
	}
}

package proxy

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tableroute/tableroute/internal/shapestats"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

// statementKinds ends with the one that takes all others.
var statementKinds = [...]string{"select", "insert", "update", "delete", "transaction", "ddl", "other"}

// metrics has only labels whose values the proxy chooses, never a name from a client.
type metrics struct {
	registry        *prometheus.Registry
	byKind          [len(statementKinds)]kindMetrics
	refusals        *prometheus.CounterVec
	endings         *prometheus.CounterVec
	reloads         *prometheus.CounterVec
	reloadSucceeded prometheus.Gauge
	rewrites        rewriteCollector
	shapes          shapestats.Table
}

// kindMetrics are looked up once, so that counting a statement takes no lock.
type kindMetrics struct {
	statements, errors prometheus.Counter
	duration           prometheus.Observer
}

func newMetrics(p *Proxy) (*metrics, error) {
	m := &metrics{registry: prometheus.NewRegistry()}
	with := promauto.With(m.registry)
	counters := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	statements := counters("tableroute_statements_total", "Statements sent to the target.", "kind")
	failures := counters("tableroute_statement_errors_total",
		"Statements that the target answered with an error.", "kind")
	durations := with.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tableroute_statement_duration_seconds", Help: "Time from sending statements to the end of their reply.",
		Buckets: prometheus.ExponentialBuckets(100e-6, 3, 13),
	}, []string{"kind"})
	for i, kind := range statementKinds {
		m.byKind[i] = kindMetrics{
			statements.WithLabelValues(kind), failures.WithLabelValues(kind), durations.WithLabelValues(kind),
		}
	}
	m.refusals = counters("tableroute_refusals_total", "Errors of the proxy's own that were sent to clients.", "cause")
	m.endings = counters("tableroute_connections_ended_total", "Client connections that have ended.", "ending")
	m.reloads = counters("tableroute_reloads_total", "Attempts to reload.", "result")
	m.reloadSucceeded = with.NewGauge(prometheus.GaugeOpts{
		Name: "tableroute_last_reload_successful", Help: "0 if the last reload failed.",
	})
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "tableroute_connections", Help: "Open client connections."},
		func() float64 { return float64(p.sessions.count()) })
	with.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "tableroute_max_connections", Help: "The limit on client connections, or 0."},
		func() float64 { return float64(p.settings.Load().MaxConnections) })
	m.startAtZero()

	m.registry.MustRegister(&m.rewrites,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, collector := range p.options.Collectors {
		if err := m.registry.Register(collector); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// startAtZero makes the series that alerts watch, as a rate misses the first event of a series that appears with it.
func (m *metrics) startAtZero() {
	for _, cause := range []routing.Cause{
		routing.ErrTableRoutingFailed, routing.ErrTableRouteConflict, routing.ErrLedgerUnavailable,
		session.ErrTargetUnavailable,
	} {
		m.refusals.WithLabelValues(string(cause))
	}
	for _, ending := range []session.Ending{
		session.Closed, session.ClientFault, session.TargetFault, session.ProxyFault,
	} {
		m.endings.WithLabelValues(string(ending))
	}
	m.reloads.WithLabelValues("success")
	m.reloads.WithLabelValues("failure")
	m.reloadSucceeded.Set(1)
}

func (m *metrics) Statements(kind string, count int, failed bool, elapsed time.Duration) {
	i := slices.Index(statementKinds[:], kind)
	if i < 0 {
		i = len(statementKinds) - 1
	}
	m.byKind[i].statements.Add(float64(count))
	m.byKind[i].duration.Observe(elapsed.Seconds())
	if failed {
		m.byKind[i].errors.Inc()
	}
}

func (m *metrics) Shape(shape string, count int, failed bool, elapsed time.Duration) {
	m.shapes.Record(shape, count, failed, elapsed)
}

func (m *metrics) Refusal(cause routing.Cause) { m.refusals.WithLabelValues(string(cause)).Inc() }

func (m *metrics) ended(how session.Ending) { m.endings.WithLabelValues(string(how)).Inc() }

func (m *metrics) reloaded(succeeded bool) {
	result, value := "failure", 0.0
	if succeeded {
		result, value = "success", 1
	}
	m.reloadSucceeded.Set(value)
	m.reloads.WithLabelValues(result).Inc()
}

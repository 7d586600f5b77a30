package shadow

import (
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
)

// Pages returns the report's pages for the admin port, by path.
func (s *Service) Pages() map[string]http.Handler {
	return map[string]http.Handler{
		"/shadow":      s.page("application/json", (*report.Document).WriteJSON),
		"/shadow.txt":  s.page("text/plain; charset=utf-8", (*report.Document).WriteText),
		"/shadow.html": s.page("text/html; charset=utf-8", (*report.Document).WriteHTML),
	}
}

func (s *Service) page(contentType string, write func(*report.Document, io.Writer) error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		live := s.live.Load()
		if live == nil {
			http.Error(w, "there is no shadow; set shadow.target", http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = write(live.Document(), w) // fails only if the reader has gone
	}
}

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	mirroringMetric    = metric("tableroute_shadow_mirroring", "0 once the replay on the shadow has stopped.")
	waitingMetric      = metric("tableroute_shadow_waiting", "1 while the shadow is out of reach.")
	divergedMetric     = metric("tableroute_shadow_diverged", "1 if the shadow has missed statements, or may have.")
	sinceMetric        = metric("tableroute_shadow_diverged_since_seconds", "Unix time of the divergence, or 0.")
	queueMetric        = metric("tableroute_shadow_queue_bytes", "What is recorded and not yet replayed.")
	lagMetric          = metric("tableroute_shadow_lag_seconds", "Age of the oldest commit that is not yet replayed.")
	statementsMetric   = metric("tableroute_shadow_statements_total", "Statements compared.")
	differencesMetric  = metric("tableroute_shadow_differences_total", "Statements whose outcomes differ.", "kind")
	inconclusiveMetric = metric("tableroute_shadow_inconclusive_total", "Statements that cannot be judged.", "reason")
	skippedMetric      = metric("tableroute_shadow_skipped_total", "Statements left out on purpose.", "reason")
	unorderedMetric    = metric("tableroute_shadow_unordered_total", "Writes whose order on the target is not certain.")
)

// Describe is part of [prometheus.Collector]. It names no metric, as there are none without a shadow.
func (s *Service) Describe(chan<- *prometheus.Desc) {}

// Collect is part of [prometheus.Collector].
func (s *Service) Collect(to chan<- prometheus.Metric) {
	live := s.live.Load()
	if live == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	oneIf := map[bool]float64{true: 1}
	state := live.state()
	var since float64
	if state.Diverged != nil {
		since = float64(state.Diverged.Since.Unix())
	}
	gauge(mirroringMetric, oneIf[state.Mirroring])
	gauge(waitingMetric, oneIf[state.Waiting != ""])
	gauge(divergedMetric, oneIf[state.Diverged != nil])
	gauge(sinceMetric, since)
	gauge(queueMetric, float64(state.QueueBytes))
	gauge(lagMetric, state.LagSeconds)

	total, skipped := live.store.report.Totals()
	counter(statementsMetric, total.Statements)
	counter(unorderedMetric, total.Unordered)
	for _, kind := range report.Differences {
		counter(differencesMetric, total.Differences[kind], string(kind))
	}
	for _, doubt := range report.Doubts {
		counter(inconclusiveMetric, total.Doubts[doubt], string(doubt))
	}
	for _, reason := range record.SkipNames() {
		counter(skippedMetric, skipped[reason], reason)
	}
}

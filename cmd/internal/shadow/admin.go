package shadow

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/report"
)

type page struct {
	Mirroring  bool              `json:"mirroring"`
	Diverged   *divergence       `json:"diverged"`
	SameServer bool              `json:"same_server"`
	QueueBytes int64             `json:"queue_bytes"`
	LagSeconds float64           `json:"lag_seconds"`
	Skipped    map[string]uint64 `json:"skipped"`
	report.Tally
	Shapes []report.Shape `json:"shapes"`
}

func (m *Mirror) summary() page {
	p := page{Mirroring: !m.stopped(), Diverged: m.divergence.Load(), SameServer: m.sameServer.Load(), Skipped: map[string]uint64{}}
	if p.Mirroring {
		p.QueueBytes, p.LagSeconds = m.queue.bytes.Load(), time.Since(m.queue.oldest()).Round(time.Millisecond).Seconds()
	}
	for why := mirrored + 1; int(why) < len(skipNames); why++ {
		p.Skipped[skipNames[why]] = m.skipped[why].Load()
	}
	p.Tally = m.report.Total()
	return p
}

// ServeHTTP shows the mirror's state and its comparison of each shape.
func (m *Mirror) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	p := m.summary()
	p.Shapes = m.report.Shapes()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(p) // fails only if the reader has gone
}

var (
	mirroringMetric   = prometheus.NewDesc("tableroute_shadow_mirroring", "0 once mirroring has stopped.", nil, nil)
	divergedMetric    = prometheus.NewDesc("tableroute_shadow_diverged", "1 if the shadow has missed statements.", nil, nil)
	sinceMetric       = prometheus.NewDesc("tableroute_shadow_diverged_since_seconds", "Unix time of the divergence, or 0.", nil, nil)
	queueMetric       = prometheus.NewDesc("tableroute_shadow_queue_bytes", "What is recorded and not yet replayed.", nil, nil)
	lagMetric         = prometheus.NewDesc("tableroute_shadow_lag_seconds", "Age of the oldest commit that is not yet replayed.", nil, nil)
	statementsMetric  = prometheus.NewDesc("tableroute_shadow_statements_total", "Statements compared.", nil, nil)
	differencesMetric = prometheus.NewDesc("tableroute_shadow_differences_total", "Statements whose outcomes differ.", []string{"kind"}, nil)
	skippedMetric     = prometheus.NewDesc("tableroute_shadow_skipped_total", "Statements left out on purpose.", []string{"reason"}, nil)
	unorderedMetric   = prometheus.NewDesc("tableroute_shadow_unordered_total", "Writes whose order on the target is not certain.", nil, nil)
)

// Describe is part of [prometheus.Collector].
func (m *Mirror) Describe(to chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, to) }

// Collect is part of [prometheus.Collector].
func (m *Mirror) Collect(to chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	p := m.summary()
	var mirroring, diverged, since float64
	if p.Mirroring {
		mirroring = 1
	}
	if p.Diverged != nil {
		diverged, since = 1, float64(p.Diverged.Since.Unix())
	}
	gauge(mirroringMetric, mirroring)
	gauge(divergedMetric, diverged)
	gauge(sinceMetric, since)
	gauge(queueMetric, float64(p.QueueBytes))
	gauge(lagMetric, p.LagSeconds)
	counter(statementsMetric, p.Statements)
	counter(unorderedMetric, p.Unordered)
	for _, kind := range report.Differences {
		counter(differencesMetric, p.Differences[kind], string(kind))
	}
	for reason, count := range p.Skipped {
		counter(skippedMetric, count, reason)
	}
}

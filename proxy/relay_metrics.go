package proxy

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tableroute/tableroute/session"
)

func (m *metrics) watchRelay(relay *session.Relay) {
	m.registry.MustRegister(streamCollector{relay})
	with := promauto.With(m.registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "tableroute_relay_streams", Help: "Binlog dumps in progress."},
		func() float64 { return float64(relay.Stats().Streams) })
	with.NewCounterFunc(prometheus.CounterOpts{
		Name: "tableroute_relay_events_total",
		Help: "Events received from the source, heartbeats included.",
	}, func() float64 { return float64(relay.Stats().Events) })
	with.NewCounterFunc(prometheus.CounterOpts{
		Name: "tableroute_relay_acknowledgements_total",
		Help: "Semi-sync acknowledgements passed on to the source.",
	}, func() float64 { return float64(relay.Stats().Acknowledgements) })
}

// streamCollector reports where each of a relay's streams is.
type streamCollector struct{ relay *session.Relay }

func streamMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"connection_id", "server_id"}, nil)
}

var (
	streamFile = streamMetric("tableroute_relay_stream_file_number",
		"The number of the source's file that the stream is in.")
	streamPosition = streamMetric("tableroute_relay_stream_position_bytes",
		"The stream's position in that file.")
	streamLag = streamMetric("tableroute_relay_stream_lag_seconds",
		"How long ago the source logged what is passing; 0 if it has no more.")
)

func (streamCollector) Describe(out chan<- *prometheus.Desc) {
	out <- streamFile
	out <- streamPosition
	out <- streamLag
}

func (c streamCollector) Collect(out chan<- prometheus.Metric) {
	for _, stream := range c.relay.Streams() {
		labels := []string{fmt.Sprint(stream.ConnectionID), fmt.Sprint(stream.ServerID)}
		number, _ := strconv.ParseFloat(strings.TrimPrefix(path.Ext(stream.File), "."), 64) // 0 before the first event
		out <- prometheus.MustNewConstMetric(streamFile, prometheus.GaugeValue, number, labels...)
		out <- prometheus.MustNewConstMetric(streamPosition, prometheus.GaugeValue, float64(stream.Position), labels...)
		out <- prometheus.MustNewConstMetric(streamLag, prometheus.GaugeValue, stream.LagSeconds, labels...)
	}
}

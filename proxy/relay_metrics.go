package proxy

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tableroute/tableroute/session"
)

func (m *metrics) watchRelay(relay *session.Relay) {
	with := promauto.With(m.registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "tableroute_relay_streams", Help: "Binlog dumps in progress."},
		func() float64 { return float64(relay.Stats().Streams) })
	with.NewCounterFunc(prometheus.CounterOpts{Name: "tableroute_relay_events_total", Help: "Events received from the source, heartbeats included."},
		func() float64 { return float64(relay.Stats().Events) })
	with.NewCounterFunc(prometheus.CounterOpts{Name: "tableroute_relay_acknowledgements_total", Help: "Semi-sync acknowledgements passed on to the source."},
		func() float64 { return float64(relay.Stats().Acknowledgements) })
}

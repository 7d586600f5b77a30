// Package status reads a running command's admin port, and puts what it is doing on one screen.
package status

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/shapestats"
	"github.com/tableroute/tableroute/session"
)

// Status is the output of status --json, to which fields may only be added. Parts that a command lacks are left out.
type Status struct {
	Time          time.Time `json:"time"`
	UptimeSeconds float64   `json:"uptime_seconds,omitempty"`
	// NotReady is why the readiness check fails, if it does.
	NotReady     string               `json:"not_ready,omitempty"`
	ReloadFailed bool                 `json:"reload_failed,omitempty"`
	LostLogLines float64              `json:"lost_log_lines,omitempty"`
	Proxy        *Proxy               `json:"proxy,omitempty"`
	Origins      []apply.OriginStatus `json:"origins,omitempty"`
	Shadow       *Shadow              `json:"shadow,omitempty"`
}

// Proxy is what serve and relay are doing.
type Proxy struct {
	Connections int             `json:"connections"`
	Statements  map[string]Rate `json:"statements"` // by kind
	Errors      map[string]Rate `json:"errors"`     // by kind
	Refusals    map[string]Rate `json:"refusals"`   // by cause
	shapestats.Report
	Busy    []Busy               `json:"busy"` // the longest first
	Streams []session.StreamInfo `json:"streams,omitempty"`
	Events  Rate                 `json:"events,omitzero"` // that a relay has read from its source
}

// Rate is a counter, and how fast it grew over the interval.
type Rate struct {
	Total     float64 `json:"total"`
	PerSecond float64 `json:"per_second"`
}

// Busy is a connection that is running a command.
type Busy struct {
	ConnectionID uint32  `json:"connection_id"`
	User         string  `json:"user"`
	Client       string  `json:"client"`
	Seconds      float64 `json:"seconds"`
	Shape        string  `json:"shape"`
}

// Shadow is the head of the shadow's report.
type Shadow struct {
	Verdict string `json:"verdict"`
	Summary string `json:"summary"`
	// BehindSeconds is the age of the oldest commit that is not yet replayed.
	BehindSeconds float64 `json:"behind_seconds"`
}

// Watcher takes one status after another, with rates since the one before.
type Watcher struct {
	admin    *admin
	previous metrics
}

// NewWatcher takes a first reading from the admin port at an address.
func NewWatcher(ctx context.Context, address string) (*Watcher, error) {
	w := &Watcher{admin: newAdmin(address)}
	var err error
	w.previous, err = w.admin.metrics(ctx)
	return w, err
}

// Next returns the status now.
func (w *Watcher) Next(ctx context.Context) (Status, error) {
	now, err := w.admin.metrics(ctx)
	if err != nil {
		return Status{}, err
	}
	s := Status{Time: now.at, LostLogLines: now.values["tableroute_log_lines_lost_total"][""]}
	if started, known := now.values["process_start_time_seconds"][""]; known {
		s.UptimeSeconds = float64(now.at.Unix() - int64(started))
	}
	var applier apply.Status
	var readyErr, proxyErr error
	s.NotReady, readyErr = w.admin.readiness(ctx)
	if succeeded, isProxy := now.values["tableroute_last_reload_successful"][""]; isProxy {
		s.ReloadFailed = succeeded == 0
		s.Proxy, proxyErr = w.proxy(ctx, now)
	}
	err = errors.Join(readyErr, proxyErr,
		read(ctx, w.admin, "/status", &applier), read(ctx, w.admin, "/shadow", &s.Shadow))
	if s.Shadow != nil {
		s.Shadow.BehindSeconds = now.values["tableroute_shadow_lag_seconds"][""]
	}
	s.Origins, w.previous = applier.Origins, now
	return s, err
}

func (w *Watcher) proxy(ctx context.Context, now metrics) (*Proxy, error) {
	p := &Proxy{
		Statements: now.rates("tableroute_statements_total", w.previous),
		Errors:     now.rates("tableroute_statement_errors_total", w.previous),
		Refusals:   now.rates("tableroute_refusals_total", w.previous),
		Events:     now.rates("tableroute_relay_events_total", w.previous)[""],
		Busy:       []Busy{},
	}
	var connections []session.Info
	err := errors.Join(read(ctx, w.admin, "/shapes?limit=5", &p.Report),
		read(ctx, w.admin, "/connections", &connections))
	p.Connections = len(connections)
	for _, c := range connections {
		switch {
		case c.Stream != nil:
			p.Streams = append(p.Streams, *c.Stream)
		case !c.BusySince.IsZero():
			seconds := max(time.Since(c.BusySince).Seconds(), 0)
			p.Busy = append(p.Busy, Busy{c.ConnectionID, c.User, c.Client, seconds, c.Shape})
		}
	}
	slices.SortStableFunc(p.Busy, func(a, b Busy) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return p, err
}

package main

import (
	"errors"
	"path/filepath"

	"github.com/tableroute/tableroute/cmd/internal/shadow"
	"github.com/tableroute/tableroute/cmd/internal/shadow/replay"
	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/proxy"
	"github.com/tableroute/tableroute/routing"
)

// shadowing ties the [shadow] and [capture] sections to a proxy.
type shadowing struct {
	invocation
	service *shadow.Service
	ledger  *routing.Ledger // the proxy's
}

// attach adds the shadow's pages to the admin port, once the listener has its ledger.
func (s *shadowing) attach(options *proxy.Options) (detach func() error, err error) {
	s.service, s.ledger = shadow.NewService(s.log), options.Ledger
	options.Collectors, options.Pages = append(options.Collectors, s.service), s.service.Pages()
	return func() error {
		s.service.Close(s.config.Limits.DrainTimeout)
		return nil
	}, nil
}

// adapt prepares what a config asks for. It takes effect only if the proxy adopts the settings.
func (s *shadowing) adapt(c *config.Config, settings *proxy.Settings) (err error) {
	next := shadow.Config{
		Primary: replay.Side{URL: c.Target, Router: settings.Router, Ledger: s.ledger},
		Capture: shadow.CaptureOptions{Dir: c.Capture.Dir, MaxBytes: int(c.Capture.MaxBytes)},
	}
	if err := checkShadow(c); err != nil {
		return err
	}
	if live := c.Shadow; !live.Target.IsZero() {
		next.Live = &shadow.Options{
			URL: live.Target, Dir: filepath.Join(c.State.Dir, "shadow"), QueueBytes: int(live.QueueBytes),
			Logger: s.log,
			Settings: replay.Settings{
				Timeout: live.Timeout, CompareResults: live.CompareResults, SameServer: live.SameServer,
				ReadsOnly: live.ReadsOnly, SampleRate: float64(live.SampleRate), Samples: live.Samples,
			},
		}
		next.Router, err = c.ShadowRouter()
		if err != nil {
			return err
		}
	}
	if next.Live != nil || next.Capture.Dir != "" {
		settings.Session.Tap = s.service.Tap
	}
	settings.OnAdopt, err = s.service.Prepare(s.Context.Context, next)
	return err
}

func checkShadow(c *config.Config) error {
	switch live := c.Shadow; {
	case c.Capture.Dir != "" && c.Capture.MaxBytes <= 0:
		return errors.New("--capture-max-bytes must be above 0")
	case live.Target.IsZero() && len(live.Dispatchers) > 0:
		return errors.New("the shadow has rules but no server; set shadow.target")
	case live.Target.IsZero():
	case live.Target.User == "":
		return errors.New("the shadow needs an account; write shadow.target as mysql://user:password@host:port")
	case c.State.Dir == "":
		return errors.New("the shadow needs a folder for its ledger and its queue; give --state-dir")
	case live.QueueBytes <= 0 || live.Timeout <= 0:
		return errors.New("shadow.queue-bytes and shadow.timeout must be above 0")
	}
	return nil
}

package shadow

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/replay"
	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/routing"
)

// Config is what a proxy's settings ask of a Service.
type Config struct {
	Primary replay.Side
	// Live is nil without a shadow. Router has the shadow's rules.
	Live   *Options
	Router *routing.Router
	// Capture has no Dir if nothing is to be captured.
	Capture CaptureOptions
}

// Service runs the live shadow and the capture of one proxy, through its reloads.
type Service struct {
	log *zap.Logger
	// live stays after a reload has removed it, for its report.
	live      atomic.Pointer[Live]
	recorders record.Set

	mu      sync.Mutex
	serving bool // a config has been adopted
	removed bool // live has been
	capture *Capture
	// These were opened for a change that has not been adopted.
	nextLive    *Live
	nextCapture *Capture
}

// NewService returns one that records nothing yet.
func NewService(log *zap.Logger) *Service { return &Service{log: log} }

// Tap is a [tap.Opener].
func (s *Service) Tap(login tap.Connection) tap.Tap { return s.recorders.Tap(login) }

// Prepare does all that can fail of a change, and nothing that the traffic or the shadow would notice.
// The change takes effect if adopt is called before the next Prepare.
func (s *Service) Prepare(ctx context.Context, next Config) (adopt func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discard()
	adoptLive, err := s.prepareLive(ctx, next)
	if err != nil {
		return nil, err
	}
	adoptCapture, err := s.prepareCapture(next)
	if err != nil {
		return nil, err
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		adoptLive()
		adoptCapture()
		s.serving, s.nextLive, s.nextCapture = true, nil, nil
		var recorders []*record.Recorder
		if live := s.live.Load(); live != nil && !s.removed {
			recorders = append(recorders, live.recorder)
		}
		if s.capture != nil {
			recorders = append(recorders, s.capture.recorder)
		}
		s.recorders.Replace(recorders)
	}, nil
}

func (s *Service) prepareLive(ctx context.Context, next Config) (adopt func(), err error) {
	live := s.live.Load()
	switch {
	case next.Live == nil && (live == nil || s.removed):
		return func() {}, nil
	case next.Live == nil:
		return func() {
			s.removed = true
			live.Stop(errors.New("a reload removed the shadow"))
		}, nil
	case live != nil && !s.removed && !live.options.sameAs(*next.Live):
		return nil, errors.New("a reload can add the shadow, change its rules or remove it; " +
			"restart for its other settings")
	case live != nil && !s.removed:
		return live.prepareRules(next.Primary, next.Router)
	case live != nil:
		<-live.ended // which frees its folder
	}
	live, err = Open(ctx, *next.Live)
	if err != nil {
		return nil, err
	}
	s.nextLive = live
	adoptRules, err := live.prepareRules(next.Primary, next.Router)
	return func() {
		adoptRules()
		if s.serving {
			live.store.report.Note("A reload started the shadow. Transactions that were open then are not on it.")
		}
		live.Start()
		s.live.Store(live)
		s.removed = false
	}, err
}

func (o Options) sameAs(other Options) bool {
	other.URL.Database = ""
	return o.URL.String() == other.URL.String() && o.Settings == other.Settings && o.QueueBytes == other.QueueBytes
}

func (s *Service) prepareCapture(next Config) (adopt func(), err error) {
	old := s.capture
	switch {
	case old != nil && old.options == next.Capture:
		return func() {}, old.addRules(next.Primary.Router)
	case old != nil && old.options.Dir == next.Capture.Dir:
		return nil, errors.New("a reload cannot change the size limit of a capture; give it another folder too")
	case next.Capture.Dir != "":
		s.nextCapture, err = openCapture(next.Capture, s.log)
		if err == nil {
			err = s.nextCapture.addRules(next.Primary.Router)
		}
	}
	return func() {
		if old != nil {
			old.Close()
		}
		s.capture = s.nextCapture
		if s.capture != nil {
			s.capture.Start()
		}
	}, err
}

func (s *Service) discard() {
	if s.nextLive != nil {
		s.nextLive.Close(0)
	}
	if s.nextCapture != nil {
		s.nextCapture.Close()
	}
	s.nextLive, s.nextCapture = nil, nil
}

// Close must follow the end of every conversation. The shadow gets some time to catch up.
func (s *Service) Close(patience time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discard()
	if s.capture != nil {
		s.capture.Close()
	}
	if live := s.live.Load(); live != nil {
		live.Close(patience)
	}
}

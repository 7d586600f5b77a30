package replay

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const retryInterval = 200 * time.Millisecond

// outage follows whether the shadow can be reached.
type outage struct {
	log *zap.Logger
	// patience is how long one may last before giveUp is called. Zero is for ever.
	patience time.Duration
	giveUp   func(error)

	active atomic.Bool
	mu     sync.Mutex
	since  time.Time
	reason string
}

func (o *outage) note(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reason = cause.Error()
	if !o.active.Swap(true) {
		o.since = time.Now()
		o.log.Warn("waiting for the shadow", zap.Error(cause))
	}
	if o.patience > 0 && time.Since(o.since) > o.patience {
		o.giveUp(fmt.Errorf("gave up after %s: %w", o.patience, cause))
	}
}

func (o *outage) end() {
	if o.active.Load() && o.active.Swap(false) {
		o.log.Info("the shadow is back")
	}
}

func (o *outage) why() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.active.Load() {
		return ""
	}
	return o.reason
}

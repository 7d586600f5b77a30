package replay

import (
	"time"

	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
)

// pacing maps the stream's times to the replay's.
type pacing struct {
	origin record.Time
	start  time.Time
	speed  float64 // 0 for no waiting
}

func newPacing(origin record.Time, speed float64) pacing { return pacing{origin, time.Now(), speed} }

func (p pacing) isZero() bool { return p.start.IsZero() }

// until returns how long it is until a recorded time is due.
func (p pacing) until(recorded record.Time) time.Duration {
	if p.speed == 0 {
		return 0
	}
	return time.Duration(float64(recorded-p.origin)/p.speed) - time.Since(p.start)
}

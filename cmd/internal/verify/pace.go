package verify

import (
	"context"
	"sync"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/clock"
)

// pacer spaces the chunks out, so that no more than a number of rows are read each second.
type pacer struct {
	rowsPerSecond int // 0 is no limit

	mu   sync.Mutex
	next time.Time
}

// wait returns when it is the turn of a number of rows.
func (p *pacer) wait(ctx context.Context, rows int64) error {
	if p.rowsPerSecond == 0 {
		return nil
	}
	p.mu.Lock()
	pause := max(time.Until(p.next), 0)
	p.next = time.Now().Add(pause + time.Duration(float64(rows)/float64(p.rowsPerSecond)*float64(time.Second)))
	p.mu.Unlock()
	return clock.Sleep(ctx, pause)
}

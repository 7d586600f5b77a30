package main

import (
	"time"

	"github.com/schollz/progressbar/v3"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/follow"
)

// showCopy shows how far the copies are until stop is called: as a bar on a terminal, and elsewhere in the log.
func showCopy(in invocation, follower *follow.Follower) (stop func()) {
	display, interval := &copyDisplay{in: in, onTerminal: isTerminal(in.App.ErrWriter)}, 5*time.Second
	if display.onTerminal {
		interval = 200 * time.Millisecond
	}
	ticker, done := time.NewTicker(interval), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				display.show(follower.Copying())
			case <-done:
				return
			}
		}
	}()
	return func() {
		done <- struct{}{}
		ticker.Stop()
		display.clear()
	}
}

type copyDisplay struct {
	in         invocation
	onTerminal bool
	bar        *progressbar.ProgressBar

	// The estimate goes by the rate since these.
	since       time.Time
	copiedSince int64
}

func (d *copyDisplay) show(copied, kept, total int64, active bool) {
	if !active || d.since.IsZero() || copied < d.copiedSince {
		d.since, d.copiedSince = time.Now(), copied
	}
	switch {
	case !active:
		d.clear()
	case total == 0:
	case d.onTerminal:
		d.draw(copied+kept, total)
	default:
		fields := []zap.Field{zap.Int64("rows", copied+kept), zap.Int64("of about", total)}
		if done := copied - d.copiedSince; done > 0 {
			left := time.Duration(float64(time.Since(d.since)) * float64(total-copied-kept) / float64(done))
			fields = append(fields, zap.Duration("left", left.Round(time.Second)))
		}
		d.in.log.Info("copying", fields...)
	}
}

// draw ignores errors: a terminal that is gone must not stop the copy.
func (d *copyDisplay) draw(rows, total int64) {
	if d.bar == nil {
		d.bar = progressbar.NewOptions64(total+1,
			progressbar.OptionSetWriter(d.in.App.ErrWriter),
			progressbar.OptionSetDescription("copying"),
			progressbar.OptionSetItsString("rows"),
			progressbar.OptionShowCount(),
			progressbar.OptionShowIts(),
			progressbar.OptionSetPredictTime(true),
		)
	}
	// The total is an estimate, and a bar that has once been full does not move again.
	d.bar.ChangeMax64(max(total, rows+1))
	_ = d.bar.Set64(rows)
}

func (d *copyDisplay) clear() {
	if d.bar != nil {
		_ = d.bar.Clear()
		d.bar = nil
	}
}

package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tableroute/tableroute/cmd/internal/follow"
)

// copyDisplay shows how far the copies are: as a bar on a terminal, and elsewhere in the log.
// It ignores a terminal's errors, which must not stop the copy.
type copyDisplay struct {
	log      *zap.Logger
	terminal io.Writer // nil if there is none

	mu  sync.Mutex
	bar *progressbar.ProgressBar

	// The estimate goes by the rate since these.
	since       time.Time
	copiedSince int64
}

func newCopyDisplay(in invocation) *copyDisplay {
	d := &copyDisplay{log: in.log}
	if isTerminal(in.App.ErrWriter) {
		d.terminal = in.App.ErrWriter
	}
	return d
}

// logger returns a log that takes the bar away before each line, so that the two do not run together.
func (d *copyDisplay) logger() *zap.Logger {
	return d.log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		// Hooks run after their own core, so this one gets a core that comes first and writes nothing.
		silent := zapcore.NewCore(zapcore.NewJSONEncoder(zapcore.EncoderConfig{}), zapcore.AddSync(io.Discard), core)
		return zapcore.NewTee(zapcore.RegisterHooks(silent, func(zapcore.Entry) error {
			d.clear()
			return nil
		}), core)
	}))
}

// watch shows the follower's progress until stop is called.
func (d *copyDisplay) watch(follower *follow.Follower) (stop func()) {
	interval := 5 * time.Second
	if d.terminal != nil {
		interval = 200 * time.Millisecond
	}
	ticker, done := time.NewTicker(interval), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				d.show(follower.Copying())
			case <-done:
				return
			}
		}
	}()
	return func() {
		done <- struct{}{}
		ticker.Stop()
		d.clear()
	}
}

func (d *copyDisplay) show(copied, kept, total int64, active bool) {
	if !active || d.since.IsZero() || copied < d.copiedSince {
		d.since, d.copiedSince = time.Now(), copied
	}
	if !active || total == 0 {
		d.clear()
		return
	}
	rows, left := copied+kept, time.Duration(0)
	if done := copied - d.copiedSince; done > 0 {
		left = time.Duration(float64(time.Since(d.since)) * float64(total-rows) / float64(done)).Round(time.Second)
	}
	if d.terminal != nil {
		d.draw(rows, total, left)
		return
	}
	fields := []zap.Field{zap.Int64("rows", rows), zap.Int64("of about", total)}
	if left > 0 {
		fields = append(fields, zap.Duration("left", left))
	}
	d.log.Info("copying", fields...)
}

// draw gives the bar our own estimate. The library's would count the rows of an earlier run as just copied.
func (d *copyDisplay) draw(rows, total int64, left time.Duration) {
	text := fmt.Sprintf("copied %d rows", rows)
	if left > 0 {
		text += fmt.Sprintf(", %s left", left)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bar == nil {
		d.bar = progressbar.NewOptions(100, progressbar.OptionSetWriter(d.terminal), progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	// The total is an estimate, and a bar that has once been full does not move again.
	_ = d.bar.Set64(min(99, 100*rows/total))
	d.bar.Describe(text)
}

func (d *copyDisplay) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bar != nil {
		_ = d.bar.Clear()
		d.bar = nil
	}
}

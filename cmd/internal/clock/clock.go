// Package clock waits in a way that can be cancelled.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d, or returns the cause with which ctx ends before that.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

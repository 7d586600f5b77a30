package record

import (
	"slices"
	"sync/atomic"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/routing"
)

// Set gives each conversation to several recorders. The zero value has none.
type Set struct {
	recorders atomic.Pointer[[]*Recorder]
}

// Replace changes the recorders, and makes the taps stale if those are others.
func (s *Set) Replace(recorders []*Recorder) {
	if old := s.recorders.Load(); old == nil || !slices.Equal(*old, recorders) {
		s.recorders.Store(&recorders)
	}
}

// Tap is a [tap.Opener].
func (s *Set) Tap(login tap.Connection) tap.Tap {
	t := &tee{set: s, recorders: s.recorders.Load()}
	if t.recorders == nil {
		return nil
	}
	for _, r := range *t.recorders {
		if !r.stopped() {
			t.all = append(t.all, r.converse(login))
		}
	}
	if t.all == nil {
		return nil
	}
	return t
}

// tee is the [tap.Tap] of one client.
type tee struct {
	set          *Set
	recorders    *[]*Recorder // the set's when it was made
	all, hashing []*conversation
}

func (t *tee) Stale() bool { return t.set.recorders.Load() != t.recorders }

func (t *tee) Begin(command []byte) {
	for _, c := range t.all {
		c.begin(command)
	}
}

func (t *tee) Statements(pieces []profile.Piece, rules *routing.Router) {
	for _, c := range t.all {
		c.statements(pieces, rules)
	}
}

func (t *tee) Upload(data []byte) {
	for _, c := range t.all {
		c.upload(data)
	}
}

func (t *tee) WantsRows(types []byte) bool {
	t.hashing = t.hashing[:0]
	for _, c := range t.all {
		if c.wantsRows(types) {
			t.hashing = append(t.hashing, c)
		}
	}
	return len(t.hashing) > 0
}

func (t *tee) Row(payload []byte) {
	for _, c := range t.hashing {
		c.hasher.Row(payload)
	}
}

func (t *tee) Result(result tap.Result) {
	for _, c := range t.all {
		c.result(result)
	}
}

func (t *tee) End() {
	for _, c := range t.all {
		c.end()
	}
}

func (t *tee) Close() {
	for _, c := range t.all {
		c.close()
	}
}

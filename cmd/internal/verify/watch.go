package verify

import (
	"context"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/clock"
)

const firstPause, longestPause = 200 * time.Millisecond, time.Second

// watch looks at a batch of suspects until each has agreed, differs for real, or will not hold still.
type watch struct {
	run      *Comparison
	table    *layout
	suspects []*suspect
	found    Tally
}

func (w *watch) settle(ctx context.Context) error {
	pause := min(firstPause, w.run.options.Settle)
	for len(w.suspects) > 0 {
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
		var took time.Duration
		err := w.run.looks.use(ctx, func(conns *pair) error {
			began := time.Now()
			defer func() { took = time.Since(began) }()
			return w.round(ctx, conns)
		})
		if err != nil {
			return err
		}
		// A slow look is followed by as long a rest, which leaves the target room to catch up.
		pause = max(min(2*pause, longestPause), took)
	}
	return nil
}

// round takes one look at every suspect, and keeps those that are still in doubt.
func (w *watch) round(ctx context.Context, conns *pair) error {
	settle := w.run.options.Settle
	var progress reading
	if settle > 0 {
		var err error
		if progress, err = w.run.lag.read(ctx, conns); err != nil {
			return err
		}
	}
	began := time.Now()
	looks, err := w.table.look(ctx, conns, w.suspects)
	if err != nil {
		return err
	}

	now, agreed := time.Now(), map[*suspect]bool{}
	for _, s := range w.suspects {
		agree, took := s.observe(looks[s.key].seen, now)
		w.run.lag.observe(took)
		agreed[s], progress.lag = agree, max(progress.lag, took)
	}
	var open []*suspect
	var different []*look
	for _, s := range w.suspects {
		switch l := looks[s.key]; {
		case l.seen.acceptable(w.table.allowExtra):
			w.found.Count[Extra] += l.seen.differences()[Extra]
		case agreed[s]:
		case w.table.superseded(l):
			w.found.Superseded++
		case settle == 0, progress.overdue(s.stillSince, began, settle):
			w.report(l)
			different = append(different, l)
		case s.changes >= maxChanges:
			w.found.Count[Unsettled]++
			w.found.keep(Difference{Kind: Unsettled, Key: l.name}, w.run.options.ShowRows)
		default:
			open = append(open, s)
		}
	}
	w.suspects = open
	if w.run.options.Repair == nil || len(different) == 0 {
		return nil
	}
	return w.run.options.Repair.mend(ctx, conns[source], w.table, different)
}

func (w *watch) report(l *look) {
	limit := w.run.options.ShowRows
	for kind, rows := range l.seen.differences() {
		w.found.Count[kind] += rows
		difference := Difference{Kind: Kind(kind), Key: l.name}
		switch {
		case rows == 0, difference.Kind == Extra && w.table.allowExtra:
			continue
		case difference.Kind == Changed:
			difference.Columns = w.table.changedColumns(l)
		}
		for range min(rows, int64(limit)) {
			w.found.keep(difference, limit)
		}
	}
}

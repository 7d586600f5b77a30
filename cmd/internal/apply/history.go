package apply

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/mysqlerr"
)

// tableHistory copies rows from a table to its history, just before they leave. Copying them from the target,
// and not from the source's images, keeps every column of a minimal image and nothing of a repeated change.
type tableHistory struct {
	history.Table
	copyStart string
	updates   bool
}

// openHistory makes a table's history ready for its rows, if it has one.
func (ts *tables) openHistory(t *table) error {
	if t.history != nil || !t.policy.HasHistory() {
		return nil
	}
	// Another source may drop its own columns from a merged table at any time.
	isOthers := func(c inspect.Column) bool {
		return t.policy.Merge && t.member.Known() && t.member.Column(c.Name) == nil &&
			!strings.EqualFold(c.Name, merged.Column)
	}
	kept := history.Table{
		Name: t.target, History: t.policy.History,
		Columns: slices.DeleteFunc(slices.Clone(t.definition.Columns), isOthers),
	}
	if err := history.Claim(ts.session.ledger, t.source, kept.History, ts.store.target.Query); err != nil {
		return ts.session.router.Annotate(err)
	}
	if err := ts.updateHistory(kept); err != nil {
		return err
	}
	if err := ts.store.write(kept.Announce()); err != nil {
		return err
	}
	t.history = &tableHistory{kept, kept.CopyStart(), t.policy.HistoryUpdates}
	return nil
}

func (ts *tables) updateHistory(kept history.Table) error {
	target := ts.store.target
	statements, err := kept.Update(target.Query)
	if len(statements) == 0 {
		return err
	}
	// Sources that share the history must not both change it.
	subject := "the history " + kept.History.String()
	if err := ts.store.lock(subject); err != nil {
		return err
	}
	statements, err = kept.Update(target.Query)
	if err == nil {
		err = target.aside(statements...)
	}
	if mysqlerr.IsServerError(err) {
		err = fmt.Errorf("%w: %s cannot take the rows of %s: %w", history.ErrHistory, kept.History, kept.Name,
			withoutValues(err))
	}
	return errors.Join(err, ts.store.unlock(subject))
}

// eventFor returns why a change's old row is kept, or nothing. A nil history keeps none.
func (h *tableHistory) eventFor(c *Change) history.Event {
	switch {
	case h == nil:
		return ""
	case c.Op == Delete || c.Replaces:
		return history.Delete
	case h.updates:
		return history.Update
	}
	return ""
}

func (w *rowWriter) keepRow(r *row) error {
	s := w.script
	s.write(r.table.history.Copy(r.event, history.TimeLiteral(r.time), ""))
	s.text = w.batch.appendMatch(s.text, r)
	return s.add(anyRows(r))
}

// keptAtOnce bounds the rows of one statement, each of which is compared with the others to find its time.
const keptAtOnce = 64

func (w *rowWriter) keepRows(g *group) error {
	for _, event := range []history.Event{history.Delete, history.Update} {
		var kept []*entry
		for i := range g.list {
			if e := &g.list[i]; e.kept && e.first.event == event {
				kept = append(kept, e)
			}
		}
		for some := range slices.Chunk(kept, keptAtOnce) {
			if err := w.keepSome(g.plan, event, some); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *rowWriter) keepSome(p *TablePlan, event history.Event, entries []*entry) error {
	s, first := w.script, entries[0].first
	s.write(p.table.history.copyStart, "'", string(event), "',CASE WHEN FALSE THEN NULL")
	for _, e := range entries {
		if !e.first.time.Equal(first.time) {
			s.write(" WHEN ")
			s.text = w.batch.appendKey(s.text, p, e.key)
			s.write(" THEN ", history.TimeLiteral(e.first.time))
		}
	}
	s.write(" ELSE ", history.TimeLiteral(first.time), " END FROM ", p.table.quoted)
	for i, e := range entries {
		w.writeKey(p, e.key, i == 0)
	}
	return s.statement(first, ")")
}

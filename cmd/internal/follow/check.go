package follow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/snapshot"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// checker looks for all that would stop a first start, and writes nothing.
type checker struct {
	reader *apply.Engine // in a dry run
	// owners holds, for each table of the target, a source table that is to fill it.
	owners map[routing.Name]owner
}

type owner struct {
	origin string
	table  *snapshot.Table
}

func (o owner) String() string {
	if o.origin == "" {
		return o.table.Name.String()
	}
	return o.table.Name.String() + " of " + o.origin
}

// check returns every problem of every origin.
func (f *Follower) check(ctx context.Context) error {
	options := f.engineOptions()
	options.DryRun = io.Discard
	c := checker{reader: apply.New(options), owners: map[routing.Name]owner{}}
	// A run that has worked before waits for a server that is away. On a first start that is more likely a mistake.
	resumes := len(f.options.Ledger.Entries()) > 0
	var report strings.Builder
	for _, o := range f.origins {
		for _, problem := range c.origin(ctx, o) {
			switch {
			case ctx.Err() != nil:
				return nil
			case resumes && (sqlconn.IsTransient(problem) || errors.Is(problem, apply.ErrLost)):
				o.log.Warn("cannot check this origin now", zap.Error(problem))
			case problem != nil:
				fmt.Fprintf(&report, "\n  - %v", o.named(o.withWayOn(problem)))
			}
		}
	}
	if report.Len() > 0 {
		return errors.New("nothing was written, because the check found:" + report.String())
	}
	return nil
}

// origin may return nils among its problems.
func (c *checker) origin(ctx context.Context, o *origin) []error {
	l, err := o.connect(ctx)
	if err != nil {
		return []error{err}
	}
	defer l.close()
	if l.Pair.Source.Same(l.Pair.Target) {
		return []error{errors.New("the source is the target, so follow would read its own writes; " +
			"use another server, or tableroute move to rename tables in place")}
	}
	w, err := c.reader.Open(ctx, apply.WriterOptions{Origin: l.Name})
	if err != nil {
		return []error{l.explainStatus(ctx, err)}
	}
	defer w.Close()
	saved, err := w.Checkpoints()
	if err != nil {
		return []error{l.explainStatus(ctx, err)}
	}
	// An origin that is under way is checked as it connects, so that its trouble holds up no other.
	if _, started, err := binlog.LoadProgress(saved); started || err != nil {
		return []error{err}
	}
	problems := slices.Concat(l.checkSettings(ctx), l.checkLogAccess(ctx, o.source.StartAt))
	inventory, err := snapshot.ReadInventory(ctx, l.Origin, l.source)
	if err != nil {
		return append(problems, err)
	}
	problems = slices.Concat(problems, inventory.Problems(), l.checkLogFilter(ctx, inventory),
		l.checkTargetAccess(ctx, inventory))
	for _, table := range inventory.Tables {
		problems = append(problems, c.claim(o, l, table))
		switch {
		case o.source.StartAt != nil, snapshot.Claimed(saved, table.Name):
		default:
			_, err := snapshot.Examine(w, table)
			problems = append(problems, err)
		}
	}
	warnOfWhatIsLeft(l, inventory)
	return append(problems, l.warnOfSettings(ctx))
}

// claim finds two source tables that would fill one table without a rule for that.
func (c *checker) claim(o *origin, l *link, table *snapshot.Table) error {
	wanted := owner{l.Name, table}
	first, taken := c.owners[table.Target]
	if taken && (table.Sharing == routing.Exclusive || table.Sharing != first.table.Sharing) {
		return fmt.Errorf("%w: %s and %s both route to %s; put {origin} or {schema} in the target, or set merge = true",
			routing.ErrTableRouteConflict, first, wanted, table.Target)
	}
	c.owners[table.Target] = wanted
	_, err := o.options.Ledger.For(l.Router).Check(routing.KindTable, l.Routed(table.Name), table.Target)
	return err
}

func warnOfWhatIsLeft(l *link, inventory *snapshot.Inventory) {
	if len(inventory.Tables) == 0 {
		l.Notice("the source has no table to follow yet; if it should have, check the filter and the account's " +
			"SELECT privilege")
	}
	for _, object := range inventory.Automatic {
		if l.Follows(routing.Name{Schema: object.Name.Schema, Table: object.Parent}) {
			l.Notice(fmt.Sprintf("the %s %s is not copied, since its effects come as rows; create it at the cut-over",
				object.Kind, object.Name))
		}
	}
}

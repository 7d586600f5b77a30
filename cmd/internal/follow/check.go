package follow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/snapshot"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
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
		for _, problem := range c.steadily(ctx, o) {
			switch {
			case ctx.Err() != nil:
				return nil
			case resumes && isPassing(problem):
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

// maxChecks bounds how often an origin is checked.
const maxChecks = 10

// steadily repeats a check that has lost to DDL on either server.
func (c *checker) steadily(ctx context.Context, o *origin) (problems []error) {
	for range maxChecks {
		maps.DeleteFunc(c.owners, func(_ routing.Name, w owner) bool { return w.origin == o.source.Origin })
		problems = c.origin(ctx, o)
		if !slices.ContainsFunc(problems, mysqlerr.IsContention) {
			break
		}
	}
	return problems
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
	w, saved, unreadable := c.openStatus(ctx, l)
	if w != nil {
		defer w.Close()
	}
	if unreadable != nil && !isDenied(unreadable) {
		return []error{unreadable}
	}
	// An origin that is under way is checked as it connects, so that its trouble holds up no other.
	if _, started, err := binlog.LoadProgress(saved); started || err != nil {
		return []error{err}
	}
	problems := slices.Concat(l.checkSettings(ctx), l.checkLogAccess(ctx, o.source.StartAt))
	if unreadable != nil {
		problems = append(problems, lacks(ctx, "target", l.target, "ALL", sqltext.Identifier(l.StatusSchema+"%")+".*"))
	}
	inventory, err := snapshot.ReadInventory(ctx, l.Origin, l.source)
	if err != nil {
		return append(problems, err)
	}
	problems = slices.Concat(problems, inventory.Problems(), l.checkLogFilter(ctx, inventory),
		l.checkTargetAccess(ctx, inventory, unreadable == nil))
	for _, table := range inventory.Tables {
		problems = append(problems, c.claim(o, l, table))
		// Without the status it is not known whose the rows are.
		if unreadable != nil || o.source.StartAt != nil || snapshot.Claimed(saved, table.Name) {
			continue
		}
		if _, err := snapshot.Examine(w, table); !isDenied(err) { // checkTargetAccess has named any grant.
			problems = append(problems, err)
		}
	}
	warnOfWhatIsLeft(l, inventory)
	return append(problems, l.warnOfSettings(ctx))
}

// openStatus returns a writer that only reads, and the origin's checkpoints.
func (c *checker) openStatus(ctx context.Context, l *link) (*apply.Writer, map[string][]byte, error) {
	w, err := c.reader.Open(ctx, apply.WriterOptions{Origin: l.Name})
	if err != nil {
		return nil, nil, err
	}
	saved, err := w.Checkpoints()
	return w, saved, err
}

// claim finds two source tables that would fill one table without a rule for that.
func (c *checker) claim(o *origin, l *link, table *snapshot.Table) error {
	wanted := owner{l.Name, table}
	first, taken := c.owners[table.Target]
	if taken && (table.Sharing == routing.Exclusive || table.Sharing != first.table.Sharing) {
		return fmt.Errorf("%w: %s and %s both route to %s; put {origin} or {schema} in the target, or set merge = true",
			routing.ErrTableRouteConflict, first, wanted, table.Target)
	}
	if !taken {
		c.owners[table.Target] = wanted
	}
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

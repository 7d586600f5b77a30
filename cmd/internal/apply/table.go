package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// table is a source table's place on the target, as it is between two schema changes.
type table struct {
	source, target routing.Name
	quoted         string
	policy         routing.Policy
	definition     inspect.Table
	// In a merged table, tag is the literal that marks this source's rows, and own a condition for them
	// that ends in AND. Both are empty in any other.
	tag, own string

	// These are set when its first plan is made.
	planned   bool
	rollsBack bool
	triggered bool // the target has triggers on it, which must see every change
	history   *tableHistory
	member    merged.Definition // the source table's own, if it shares its target and that is known

	// These belong to the writer's caller.
	stale     bool
	claimedIn uint64 // the batch in which its owner was last checked, counted from 1
	warned    bool

	// pending belongs to the committer.
	pending group
}

// tables is what a writer knows of the target's tables.
type tables struct {
	store          *store
	session        *session
	refuseTriggers bool

	bySource map[routing.Name]*table
	links    *links // nil until a change may cascade
}

func newTables(store *store, session *session, refuseTriggers bool) *tables {
	return &tables{store: store, session: session, refuseTriggers: refuseTriggers, bySource: map[routing.Name]*table{}}
}

func (ts *tables) forget() {
	for _, t := range ts.bySource {
		t.stale = true
	}
	clear(ts.bySource)
	ts.links = nil
}

func (ts *tables) route(source routing.Name) (routing.Name, error) {
	target, _, err := ts.session.router.Route(source)
	if err == nil && ts.store.holds(target) {
		err = fmt.Errorf("%w: %s would overwrite this run's own %s; filter it out, or choose another --status-schema",
			ErrStatus, source, target)
	}
	return target, err
}

// Describe returns where a source table goes, and the definition that it has there. It claims nothing.
func (w *Writer) Describe(source routing.Name) (routing.Name, inspect.Table, error) {
	t, err := w.tables.describe(w.target.fold(source))
	if err != nil {
		return routing.Name{}, inspect.Table{}, err
	}
	return t.target, t.definition, nil
}

func (ts *tables) describe(source routing.Name) (*table, error) {
	if t := ts.bySource[source]; t != nil {
		return t, nil
	}
	target, err := ts.route(source)
	if err != nil {
		return nil, err
	}
	t := &table{source: source, target: target, quoted: sqltext.Name(target)}
	t.policy, err = ts.session.router.Policy(source)
	if err != nil {
		return nil, err
	}
	t.definition, err = inspect.ReadTable(target, ts.store.target.Query)
	if mysqlerr.IsNoTable(err) {
		return nil, fmt.Errorf("%w: %w %s; create it, or include the schema changes in the input",
			ErrRow, ErrNoTable, target)
	}
	if err != nil {
		return nil, err
	}
	t.tag, t.own = tagOf(ts.session.router.Origin(), source, t.policy)
	ts.bySource[source] = t
	return t, nil
}

func tagOf(origin string, source routing.Name, policy routing.Policy) (tag, own string) {
	if !policy.Merge {
		return "", ""
	}
	tag = sqltext.String(merged.Tag(origin, source))
	return tag, sqltext.Identifier(merged.Column) + "=" + tag + " AND "
}

func (ts *tables) readMember(t *table) (err error) {
	if t.policy.Sharing() != routing.Exclusive && !t.member.Known() {
		t.member, err = ts.store.definitionOf(ts.session.router.Origin(), t.source, t.target)
	}
	return err
}

// surveyed is describe for a table whose rows are about to be written.
func (ts *tables) surveyed(source routing.Name) (*table, error) {
	t, err := ts.describe(source)
	if err == nil && !t.planned {
		err = ts.survey(t)
	}
	return t, err
}

// survey learns what decides how a table's rows may be written.
func (ts *tables) survey(t *table) error {
	query := ts.store.target.Query
	engines, err := query("SELECT engine FROM information_schema.tables JOIN information_schema.engines USING " +
		"(engine) " +
		"WHERE transactions <> 'YES' AND " + catalogMatch("table_schema", "table_name", t.target))
	if err != nil {
		return err
	}
	t.rollsBack = len(engines) == 0
	if !t.rollsBack && (len(t.definition.Keys()) == 0 || t.policy != routing.Policy{}) {
		return fmt.Errorf("%w: %s has %s and its engine %s has no transactions, so a row could be applied twice; "+
			"run ALTER TABLE %s ENGINE=InnoDB", ErrRow, t.target, t.needForRollback(), engines[0][0], t.quoted)
	}
	triggers, err := query("SELECT trigger_name FROM information_schema.triggers WHERE " +
		catalogMatch("event_object_schema", "event_object_table", t.target))
	if err != nil {
		return err
	}
	t.triggered = len(triggers) > 0
	// The proxy's own would put each row into the history a second time.
	own := slices.IndexFunc(triggers, func(row []string) bool { return history.IsTrigger(row[0]) })
	if own >= 0 && t.policy.HasHistory() {
		return fmt.Errorf("%w: tableroute serve keeps the history of %s too; stop it, and run DROP TRIGGER %s",
			history.ErrHistory, t.target, sqltext.Qualified(t.target.Schema, triggers[own][0]))
	}
	if t.triggered && ts.refuseTriggers {
		return fmt.Errorf("%w: %s has a trigger on the target, which would do again what the source's triggers did; "+
			"run DROP TRIGGER %s, and create it again at the cut-over",
			ErrRow, t.target, sqltext.Qualified(t.target.Schema, triggers[0][0]))
	}
	if t.policy.Merge {
		if err := t.checkMerged(); err != nil {
			return err
		}
	}
	if err := ts.readMember(t); err != nil {
		return err
	}
	err = ts.openHistory(t)
	t.planned = err == nil
	return err
}

func (t *table) needForRollback() string {
	if len(t.definition.Keys()) == 0 {
		return "no key"
	}
	return "a history, merge or conflict rule"
}

// checkMerged refuses a table that was made by hand, and in which two sources' rows could collide.
func (t *table) checkMerged() error {
	isTag := func(column string) bool { return strings.EqualFold(column, merged.Column) }
	if t.definition.Position(merged.Column) < 0 {
		return fmt.Errorf("%w: %s has no column %s to tell its sources apart; add %s, and put it in every unique key",
			ErrMerge, t.target, merged.Column, merged.ColumnDefinition)
	}
	for _, index := range t.definition.Indexes {
		if index.Unique && !slices.ContainsFunc(index.Columns, isTag) {
			return fmt.Errorf("%w: the unique key %s of %s lacks the column %s, so two sources' rows could collide; "+
				"add it",
				ErrMerge, index.Name, t.target, merged.Column)
		}
	}
	return nil
}

// prepare does the look-ups that a change needs before it joins a batch.
func (ts *tables) prepare(c *Change, batch uint64) error {
	t := c.Plan.table
	// A shared ledger may change under a long run, so each batch asks again.
	if t.claimedIn != batch+1 {
		if err := ts.session.claim(t.source); err != nil {
			return err
		}
		t.claimedIn = batch + 1
	}
	switch {
	case c.Op != Update && c.Op != Delete:
		return nil
	case c.Cascades && c.Plan.cascade == nil:
		return ts.link(c.Plan)
	case !c.Cascades && c.Idempotent && c.Op == Delete && !t.warned && ts.session.router.HasPolicies():
		t.warned = true
		return ts.warnOfUnseenCascades(t)
	}
	return nil
}

func catalogMatch(schemaColumn, tableColumn string, name routing.Name) string {
	return schemaColumn + "=" + sqltext.String(name.Schema) + " AND " + tableColumn + "=" + sqltext.String(name.Table)
}

package keeper

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// Change is what the keeper does around one DDL statement. It holds locks from Begin to End.
type Change struct {
	job      *job
	text     history.Statement
	tables   []table // those that the statement changes, with or without a history
	removals []history.Removal
	// locked holds the targets that the statement needs if it is to run under table locks; nil if it is not.
	locked []routing.Name
	copied map[table]note
}

// ForTables returns the change for DDL on tables or triggers, or nil if no history is concerned.
func (k *Keeper) ForTables(st *plan.Statement) (*Change, error) {
	if k == nil || st.Plan.Found.Begins {
		return nil, nil
	}
	names, all, err := k.tablesOf(st)
	if err != nil {
		return nil, err
	}
	sql, err := k.conn.Decode(st.Text())
	if err != nil {
		sql = string(st.Text()) // A binary literal; the keywords are as they would be.
	}
	c := &Change{job: &job{keeper: k}, text: history.Read(sql, names)}
	c.removals = c.text.Removals(k.conn.Router())
	if len(c.removals) == 0 && !c.text.Defines() && !c.addsTrigger() {
		return nil, nil
	}
	// RENAME and EXCHANGE PARTITION cannot run under table locks everywhere, and their rows are only moved.
	// A query may use aliases, which would need locks of their own.
	moves := len(names) > 1 && !c.text.Is("DROP", "TABLE")
	if (len(c.removals) > 0 || c.changesColumns()) && !moves && !sqltext.Has(c.text.Words, "SELECT") {
		c.locked = all
	}
	return c.concerning(names)
}

// tablesOf returns the source tables that a statement changes, and the targets of all that it names.
func (k *Keeper) tablesOf(st *plan.Statement) (changed, all []routing.Name, err error) {
	for _, b := range st.Routes.Bindings {
		switch {
		case b.Deferred || b.IsSchema():
		case b.Kind == routing.KindTrigger && history.IsTrigger(b.Target.Table):
			return nil, nil, fmt.Errorf("%w: names that start with %s are for the proxy's own triggers; choose another",
				history.ErrHistory, history.TriggerPrefix)
		case b.Kind == routing.KindTrigger && b.Role == find.Create && b.Table != nil:
			return []routing.Name{b.Table.Name}, nil, nil
		case b.Kind == routing.KindTable:
			all = append(all, b.Target)
			temporary, err := k.server.MeansTemporary(st.Plan.Found.Verb, b.Object, b.Target)
			if err != nil {
				return nil, nil, err
			}
			if !temporary && b.Role.Changes() {
				changed = append(changed, b.Name)
			}
		}
	}
	return changed, all, nil
}

// ForSchema returns the change for a DROP DATABASE, or nil if no history is concerned.
func (k *Keeper) ForSchema(st *plan.Statement) (*Change, error) {
	if k == nil || st.Plan.Found.Kind != find.DropSchema {
		return nil, nil
	}
	c := &Change{job: &job{keeper: k}}
	entries := k.conn.Rules().Owners.OwnedBy(st.Plan.Found.Subject.Name.Schema)
	c.removals = history.SchemaRemovals(k.conn.Router(), entries)
	var names []routing.Name
	for _, removal := range c.removals {
		names = append(names, removal.Source)
	}
	for _, entry := range entries {
		if entry.Kind == routing.KindTable {
			c.locked = append(c.locked, entry.Target)
		}
	}
	return c.concerning(names)
}

// Unlocked says that what will run cannot do so under table locks.
func (c *Change) Unlocked() {
	if c != nil {
		c.locked = nil
	}
}

func (c *Change) concerning(names []routing.Name) (*Change, error) {
	k := c.job.keeper
	for _, name := range names {
		t, err := k.tableOf(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(c.tables, t) {
			c.tables = append(c.tables, t)
		}
	}
	if len(c.kept()) == 0 {
		return nil, nil
	}
	// The target ignores a statement whose GTID it has executed.
	if _, executed, err := k.server.GTID(); executed || err != nil {
		return nil, err
	}
	return c, nil
}

// kept returns the tables that have a history, in the order in which every connection locks them.
func (c *Change) kept() []table {
	kept := slices.DeleteFunc(slices.Clone(c.tables), func(t table) bool { return !t.policy.HasHistory() })
	slices.SortFunc(kept, func(a, b table) int { return inspect.CompareNames(a.policy.History, b.policy.History) })
	return kept
}

func (c *Change) addsTrigger() bool {
	return len(c.text.Names) == 1 && sqltext.Starts(c.text.Words, "CREATE") && sqltext.Has(c.text.Words, "TRIGGER")
}

// changesColumns reports whether the table's triggers may be wrong from the moment that an ALTER TABLE ends.
func (c *Change) changesColumns() bool {
	notColumns := []string{"INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CONSTRAINT", "FOREIGN", "PRIMARY", "CHECK",
		"PARTITION", "DEFAULT"}
	words := c.text.Words
	for i := 0; c.text.Is("ALTER", "TABLE") && i < len(words)-1; i++ {
		switch strings.ToUpper(words[i]) {
		case "ADD", "DROP", "CHANGE", "MODIFY", "CONVERT", "RENAME":
			if !slices.Contains(notColumns, strings.ToUpper(words[i+1])) {
				return true
			}
		}
	}
	return false
}

// Begin runs just before the statement. If it fails, it has ended the change.
func (c *Change) Begin() error {
	if c == nil {
		return nil
	}
	j := c.job
	// The statement would commit an open transaction too, only later.
	if server := j.keeper.server; server.InTransaction() {
		if err := server.Run(lookup.Commit); err != nil {
			return err
		}
	}
	if err := j.enter(); err != nil {
		return err
	}
	if err := c.begin(); err != nil {
		return cmp.Or(lostOnly(c.end(false)), j.leave(), err)
	}
	return j.leave()
}

func (c *Change) begin() error {
	j := c.job
	for _, t := range c.kept() {
		if err := j.lockHistory(t); err != nil {
			return explain(t, err)
		}
		err := c.prepare(t)
		if len(c.removalsFrom(t)) == 0 && c.text.Is("ALTER", "TABLE") {
			err = lostOnly(err) // The statement may be what mends it.
		}
		if err != nil {
			return explain(t, err)
		}
	}
	if err := c.beforeRename(); err != nil {
		return explain(c.kept()[0], err)
	}
	if c.locked != nil {
		names := c.locked
		for _, t := range c.kept() {
			if exists, _ := history.IsTable(t.policy.History, j.query); exists {
				names = append(names, t.policy.History)
			}
		}
		if err := j.lockTables(names...); err != nil {
			return explain(c.kept()[0], err)
		}
	}
	return c.copyRows()
}

// prepare leaves nothing of an earlier crash that this statement would make impossible to judge.
func (c *Change) prepare(t table) error {
	j := c.job
	leftover, err := j.readNote(t)
	if err == nil && leftover != nil {
		err = j.settleLeftover(t, *leftover)
	}
	if err != nil || len(c.removalsFrom(t)) == 0 && !c.changesColumns() {
		return err
	}
	return j.mend(t, false)
}

func (c *Change) removalsFrom(t table) []history.Removal {
	return slices.DeleteFunc(slices.Clone(c.removals), func(r history.Removal) bool { return r.Source != t.source })
}

func (c *Change) copyRows() error {
	c.copied = map[table]note{}
	for _, t := range c.kept() {
		removals := c.removalsFrom(t)
		if len(removals) == 0 {
			continue
		}
		n, err := c.job.copyRows(t, removals)
		if n != nil {
			c.copied[t] = *n
		}
		if err != nil {
			return explain(t, err)
		}
	}
	return nil
}

// beforeRename gives a table that is about to get a name with a history the triggers for it. Writers are waiting
// for that name, and would get in before any statement that follows.
func (c *Change) beforeRename() error {
	j, renames := c.job, c.text.Renames()
	for _, from := range c.tables {
		at := slices.IndexFunc(c.tables, func(t table) bool { return t.source == renames[from.source] })
		if at < 0 {
			continue
		}
		var err error
		switch to := c.tables[at]; {
		case from.target.Schema != to.target.Schema:
			err = j.prepareMove(from)
		case !from.policy.HasHistory() && to.policy.HasHistory():
			err = j.anticipate(from, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prepareMove drops a table's triggers, since no server moves them to another schema. Until the change ends,
// this proxy's next writes find them missing and wait for the history's lock.
func (j *job) prepareMove(t table) error {
	if t.policy.HasHistory() {
		j.keeper.shared.setReady(t.source, false)
		j.keeper.notice(fmt.Sprintf("%s moves to another schema, and has no triggers meanwhile; rows that a statement "+
			"already under way, or another proxy, deletes just then do not reach its history", t.source))
	}
	return j.dropOwnTriggers(t)
}

func (j *job) dropOwnTriggers(t table) error {
	names, err := j.triggersOn(t.target)
	if err != nil {
		return err
	}
	return j.dropTriggers(t.target.Schema, names)
}

func (j *job) anticipate(from, to table) error {
	s, err := j.survey(table{to.source, from.target, to.policy})
	if err != nil || !s.exists {
		return err
	}
	if err := j.keeper.owners.ClaimHistory(to.source, to.policy.History); err != nil {
		return err
	}
	statements := s.updates
	for _, trigger := range s.TriggersAfterRename(to.policy.HistoryUpdates) {
		statements = append(statements, trigger.Create())
	}
	return cmp.Or(j.dropTriggers(from.target.Schema, s.present), j.change(statements...))
}

// End follows the statement. The outcome is nil for success, and a server's error if it is known to have failed.
func (c *Change) End(outcome error) error {
	if c == nil {
		return nil
	}
	j, k := c.job, c.job.keeper
	if lostOnly(outcome) != nil {
		// The locks go with the connection, and the next write finds out what happened.
		for _, t := range c.tables {
			k.shared.setReady(t.source, false)
		}
		k.shared.sweepAgain()
		return nil
	}
	warnings, err := k.server.Query("SHOW WARNINGS")
	if err == nil {
		err = j.enter()
	}
	if err != nil {
		return cmp.Or(err, j.release())
	}
	j.savedGTID = "" // The statement has had it.
	return cmp.Or(c.end(outcome == nil), j.leave(), j.raiseAgain(warnings))
}

func (c *Change) end(ran bool) (err error) {
	j := c.job
	if !ran || !c.text.Defines() {
		err = j.unlockTables() // No trigger has become wrong, and a failed DROP may have ended some of the locks.
	}
	for _, t := range c.tables {
		var failure error
		if n, copied := c.copied[t]; copied {
			failure = j.settle(t, n, ran)
		}
		switch {
		case failure != nil:
		case t.policy.HasHistory():
			// Triggers are numbered, and a client's must have the numbers that they would have alone.
			failure = j.mend(t, ran && c.addsTrigger())
		case c.text.Renames() != nil:
			failure = j.dropOwnTriggers(t)
		}
		err = cmp.Or(err, j.keeper.report(t, failure))
	}
	return cmp.Or(err, j.release())
}

// raiseAgain puts back the statement's first warning, which the keeper's statements have cleared.
func (j *job) raiseAgain(warnings [][]string) error {
	if len(warnings) == 0 || len(warnings[0]) < 3 {
		return nil
	}
	level, code, message := warnings[0][0], warnings[0][1], []rune(warnings[0][2])
	state := "01000"
	if level == "Error" {
		state = "HY000"
	}
	_, err := j.query(fmt.Sprintf("SIGNAL SQLSTATE '%s' SET MYSQL_ERRNO = %s, MESSAGE_TEXT = %s",
		state, code, sqltext.String(string(message[:min(len(message), 128)]))))
	if mysqlerr.IsServerError(err) {
		return nil
	}
	return err
}

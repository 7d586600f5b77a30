package keeper

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// survey is how a table and its history are, and what they lack.
type survey struct {
	history.Table
	exists   bool
	updates  []string // to the history
	wanted   []history.Trigger
	present  []string // the names of the keeper's triggers on the table
	leftover *note    // of a removal whose outcome is not known
}

func (s survey) hasTriggers() bool {
	return len(s.present) == len(s.wanted) &&
		!slices.ContainsFunc(s.wanted, func(t history.Trigger) bool { return !slices.ContainsFunc(s.present, t.Is) })
}

func (s survey) inOrder() bool {
	return !s.exists || len(s.updates) == 0 && s.hasTriggers() && s.leftover == nil
}

func (j *job) survey(t table) (s survey, err error) {
	s.Table = history.Table{Name: t.target, History: t.policy.History}
	s.exists, err = history.IsTable(t.target, j.query)
	if err != nil || !s.exists {
		return s, err
	}
	definition, err := inspect.ReadTable(t.target, j.query)
	if err != nil {
		return s, err
	}
	s.Columns = definition.Columns
	s.wanted = s.Triggers(t.policy.HistoryUpdates)
	s.updates, err = s.Update(j.query)
	if err != nil {
		return s, err
	}
	s.present, err = j.triggersOn(t.target)
	if err != nil {
		return s, err
	}
	s.leftover, err = j.readNote(t)
	return s, err
}

func (j *job) triggersOn(target routing.Name) (names []string, err error) {
	rows, err := j.query("SELECT trigger_name FROM information_schema.triggers WHERE event_object_schema = " +
		sqltext.String(target.Schema) + " AND event_object_table = " + sqltext.String(target.Table))
	for _, row := range rows {
		if history.IsTrigger(row[0]) {
			names = append(names, row[0])
		}
	}
	return names, err
}

func (j *job) dropTriggers(schema string, names []string) error {
	for _, name := range names {
		if err := j.change("DROP TRIGGER IF EXISTS " + sqltext.Qualified(schema, name)); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) looksLikeHistory(target routing.Name) (bool, error) {
	definition, err := inspect.ReadTable(target, j.query)
	return definition.Position(history.EventColumn) >= 0 && definition.Position(history.TimeColumn) >= 0, err
}

// verify finds a table in order or, if the client's transaction may be committed, puts it in order.
func (j *job) verify(t table, mayCommit bool) error {
	// A change may be under way, even one that has outlived its proxy.
	busy, err := j.query("SELECT IS_USED_LOCK(" + lockName(t) + ")")
	if err != nil {
		return err
	}
	s, err := j.survey(t)
	switch {
	case err != nil:
		return err
	case s.inOrder() && busy[0][0] == "":
		return j.accept(t, s)
	case s.inOrder() && !mayCommit:
		return nil // Waiting could be a deadlock, since that change may be waiting for this transaction.
	}
	if err := j.lockHistory(t); err != nil {
		return err
	}
	if mayCommit {
		return cmp.Or(j.mend(t, false), j.release())
	}
	s, err = j.survey(t)
	if err != nil || s.inOrder() {
		return cmp.Or(err, j.accept(t, s))
	}
	j.keeper.swept = false
	j.keeper.shared.sweepAgain()
	return fmt.Errorf("%w: the triggers that keep the history of %s are missing or out of date, and making them would "+
		"commit this transaction; end it and try again, with an account that has the TRIGGER privilege",
		history.ErrHistory, t.source)
}

// accept lets writes through to a table that is in order.
func (j *job) accept(t table, s survey) error {
	k := j.keeper
	if !s.exists || !s.inOrder() {
		k.shared.setReady(t.source, false)
		return nil
	}
	if err := k.owners.ClaimHistory(t.source, t.policy.History); err != nil {
		return err
	}
	definition, err := merged.Read(t.target, j.query)
	for _, key := range definition.ForeignKeys {
		if key.OnDelete == "CASCADE" {
			k.notice(history.UnseenCascade(key, t.policy.History))
		}
	}
	k.shared.setReady(t.source, err == nil)
	return err
}

// mend puts a table in order, under its history's lock. With anew, it makes the triggers again in any case.
func (j *job) mend(t table, anew bool) error {
	s, err := j.survey(t)
	if err != nil || !s.exists || s.inOrder() && !anew {
		return cmp.Or(err, j.accept(t, s))
	}
	if err := j.keeper.owners.ClaimHistory(t.source, t.policy.History); err != nil {
		return err
	}
	if s.leftover != nil {
		if err := j.settleLeftover(t, *s.leftover); err != nil {
			return err
		}
	}
	if err := j.change(s.updates...); err != nil {
		return err
	}
	if anew || !s.hasTriggers() {
		if err := j.replaceTriggers(t, s); err != nil {
			return err
		}
	}
	s, err = j.survey(t)
	if err != nil {
		return err
	}
	return j.accept(t, s)
}

// replaceTriggers keeps writers out while there are two triggers for one event.
func (j *job) replaceTriggers(t table, s survey) error {
	locks := len(s.present) > 0 && !j.holdsTables
	if locks {
		if err := j.lockTables(t.target); err != nil {
			return err
		}
	}
	var err error
	for _, trigger := range s.wanted {
		if err == nil {
			err = j.change(trigger.Create())
		}
	}
	if err == nil {
		err = j.dropTriggers(t.target.Schema, s.present)
	}
	if locks {
		err = cmp.Or(err, j.unlockTables())
	}
	return err
}

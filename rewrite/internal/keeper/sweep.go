package keeper

import (
	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/routing"
)

// sweep puts in order the tables that were there before the rule, or that a crash left behind. It does so before
// an account's first transaction, in which that could not be done, and for writes that no statement shows.
func (k *Keeper) sweep() error {
	account, err := k.server.Values("CURRENT_USER()")
	if err != nil {
		return err
	}
	k.shared.sweeping.Lock()
	swept := k.shared.swept[account[0]]
	k.shared.sweeping.Unlock()
	if swept {
		return nil
	}
	err = k.working(func(j *job) error {
		rows, err := j.query(history.TablesQuery)
		for _, row := range rows {
			if err := j.sweepTable(k.conn.Fold(routing.Name{Schema: row[0], Table: row[1]})); err != nil {
				return err
			}
		}
		return err
	})
	k.shared.setSwept(account[0], err == nil)
	return err
}

// sweepTable fails only if the connection is lost.
func (j *job) sweepTable(target routing.Name) error {
	k := j.keeper
	sources := k.conn.Router().Sources(target)
	if entry, owned := k.conn.Rules().Owners.Owner(routing.KindTable, target); owned {
		if !k.conn.Rules().Owners.IsPrivate(entry) {
			return nil
		}
		sources = []routing.Name{entry.Source}
	}
	if len(sources) != 1 || k.shared.isReady(sources[0]) || !k.conn.Router().InScope(sources[0]) {
		return nil
	}
	t, err := k.tableOf(sources[0])
	if err != nil || !t.policy.HasHistory() || t.target != target {
		return nil //nolint:nilerr // The rules refuse the table, and so every write to it.
	}
	// Without its ledger, a history would look like a table that needs one.
	if isHistory, err := j.looksLikeHistory(target); isHistory || err != nil {
		return lostOnly(err)
	}
	return k.report(t, j.verify(t, true))
}

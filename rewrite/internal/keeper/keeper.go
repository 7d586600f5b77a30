// Package keeper keeps the histories of a proxy's tables.
//
// Triggers on the target copy the rows that a client deletes, in the client's own transaction. The keeper makes
// and renews them, lets no write reach a table whose triggers are not in order, and copies the rows that DDL
// removes. All of it runs on the client's connection and with its grants.
package keeper

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/ownership"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// Keeper serves one connection. A nil Keeper keeps nothing.
type Keeper struct {
	shared *Shared
	conn   *state.Conn
	server *lookup.Server
	owners *ownership.Ownership
	notice func(string)
	swept  bool
}

// New returns a Keeper, or nil if shared is nil.
func New(
	shared *Shared, conn *state.Conn, server *lookup.Server, owners *ownership.Ownership, notice func(string),
) *Keeper {
	if shared == nil || server.Offline() {
		return nil
	}
	return &Keeper{shared: shared, conn: conn, server: server, owners: owners, notice: notice}
}

func writes(b *plan.Binding) bool {
	return b.Kind == routing.KindTable && !b.IsSchema() && !b.Deferred && b.Role == find.Write
}

// Ready reports whether a statement needs nothing of the keeper. It never waits for the target.
func (k *Keeper) Ready(routes *plan.Routes) bool {
	return k == nil || k.swept && !slices.ContainsFunc(routes.Bindings, func(b *plan.Binding) bool {
		return b.Role == find.Lock || removesUnseen(b) || writes(b) && !k.shared.isReady(b.Name)
	})
}

// Before makes sure that the rows which a statement removes one by one will be kept, or refuses it.
func (k *Keeper) Before(st *plan.Statement) error {
	if k == nil {
		return nil
	}
	if !k.swept && !k.server.InTransaction() {
		k.swept = true
		if err := k.sweep(); err != nil && !mysqlerr.IsServerError(err) {
			return err
		}
	}
	if err := k.checkBody(st); err != nil {
		return err
	}
	if st.Plan.Found.Kind == find.Definition {
		return nil // It must be able to mend a table whose history cannot be kept.
	}
	for _, b := range st.Routes.Bindings {
		if !writes(b) {
			continue
		}
		if err := k.admit(b, !k.server.InTransaction()); err != nil {
			return err
		}
	}
	return nil
}

var unseenRemovals = []routing.Event{
	routing.EventTruncateTable, routing.EventDropTable, routing.EventTruncatePartition, routing.EventDropPartition,
}

func removesUnseen(b *plan.Binding) bool {
	return b.Deferred && !b.Temporary &&
		slices.ContainsFunc(b.Events, func(e routing.Event) bool { return slices.Contains(unseenRemovals, e) })
}

// checkBody is for DDL in a block or stored program, which the target runs by itself.
func (k *Keeper) checkBody(st *plan.Statement) error {
	for _, b := range st.Routes.Bindings {
		if !removesUnseen(b) {
			continue
		}
		if policy, _ := k.conn.Router().Policy(b.Name); !policy.HasHistory() { // It was routed, so it has a policy.
			continue
		}
		if st.Plan.Found.Verb == "BLOCK" {
			return fmt.Errorf("%w: the block would remove rows of %s unseen; send that statement by itself",
				history.ErrHistory, b.Name)
		}
		k.notice(fmt.Sprintf("%s has DDL that removes rows of %s, and they will not reach its history; use DELETE there",
			st.Routes.Subject(), b.Name))
	}
	return nil
}

func (k *Keeper) admit(b *plan.Binding, mayCommit bool) error {
	if k.shared.isReady(b.Name) || k.conn.Temporaries.Has(b.Kind, b.Target) {
		return nil
	}
	t, err := k.tableOf(b.Name)
	if err != nil {
		return err
	}
	if !t.policy.HasHistory() {
		k.shared.setReady(b.Name, true)
		return nil
	}
	return explain(t, k.working(func(j *job) error { return j.verify(t, mayCommit) }))
}

// MoreLocks returns what must follow a client's LOCK TABLES, so that under it the keeper can still change the
// histories of the tables that it locks for writing.
func (k *Keeper) MoreLocks(st *plan.Statement) ([]byte, error) {
	if k == nil || st.Plan.Found.Verb != "LOCK" {
		return nil, nil
	}
	words := sqltext.Words(string(st.Text()))
	var modes []string // one for each table
	for i, word := range words {
		if word = strings.ToUpper(word); (word == "READ" || word == "WRITE") && words[i-1] != "." {
			modes = append(modes, word)
		}
	}
	if len(modes) != len(st.Routes.Bindings) || sqltext.Has(words, "WAIT") || sqltext.Has(words, "NOWAIT") {
		return nil, nil
	}
	more := ""
	for i, b := range st.Routes.Bindings {
		t, err := k.tableOf(b.Name)
		if modes[i] == "READ" || err != nil || !t.policy.HasHistory() {
			continue
		}
		if err := k.admit(b, true); err != nil { // LOCK TABLES is about to commit anyway.
			return nil, err
		}
		lock := "\n, " + sqltext.Name(t.policy.History) + " WRITE"
		if k.shared.isReady(b.Name) && !strings.Contains(more, lock) {
			more += lock
		}
	}
	return k.conn.Encode(more)
}

// CheckEvent refuses a row event of a BINLOG statement that would remove a row unseen, since it fires no trigger.
func (k *Keeper) CheckEvent(source routing.Name, event routing.Event) error {
	if k == nil {
		return nil
	}
	policy, err := k.conn.Router().Policy(source)
	if policy.HasHistory() && (event == routing.EventDelete || event == routing.EventUpdate && policy.HistoryUpdates) {
		return fmt.Errorf("%w: a BINLOG statement fires no trigger, so the old rows of %s would be lost; "+
			"read the log with tableroute follow", history.ErrHistory, source)
	}
	return err
}

// table is a source table, with where it and its history are.
type table struct {
	source, target routing.Name
	policy         routing.Policy
}

func (k *Keeper) tableOf(source routing.Name) (t table, err error) {
	t.source = source
	if t.target, _, err = k.conn.Router().Route(source); err == nil {
		t.policy, err = k.conn.Router().Policy(source)
	}
	return t, err
}

// explain makes the target's refusal of one of the keeper's statements the proxy's own.
func explain(t table, err error) error {
	if !mysqlerr.IsServerError(err) {
		return err
	}
	return fmt.Errorf("%w: the history of %s cannot be kept in %s: %s; the account needs the privileges SELECT, INSERT, "+
		"DELETE, CREATE, ALTER, TRIGGER and LOCK TABLES there", history.ErrHistory, t.source, t.policy.History, err.Error())
}

// report turns a failure that no client's statement is waiting for into a notice, unless the connection is lost.
func (k *Keeper) report(t table, err error) error {
	if err == nil || lostOnly(err) != nil {
		return err
	}
	k.shared.setReady(t.source, false)
	k.notice(explain(t, err).Error() + "; writes to the table are refused until then")
	return nil
}

func lostOnly(err error) error {
	if _, ours := errors.AsType[routing.Cause](err); ours || mysqlerr.IsServerError(err) {
		return nil
	}
	return err
}

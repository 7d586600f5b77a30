// Package kept follows what stays on the target because a filter skipped its DROP, and gets it out of the way
// when the source wants its name again. A table or view moves aside under a dated name. A routine, event,
// trigger or constraint holds no rows, and is dropped.
package kept

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// Way is some statements for the target, and what they change in the ledger.
type Way struct {
	Statements []string // in UTF-8
	Change     routing.Change
	Notices    []string
}

// Tend returns what must be done before a statement, both about what it leaves and about what is in its way.
func Tend(st *plan.Statement, conn *state.Conn, server *lookup.Server, now time.Time) (Way, error) {
	way, err := clearWay(st, conn, server, now)
	if err != nil {
		return Way{}, err
	}
	marks, err := marksOf(st, conn, server)
	way.Change.Claim = append(way.Change.Claim, marks...)
	return way, err
}

// marksOf returns the entries of what a statement would have dropped, marked as kept.
func marksOf(st *plan.Statement, conn *state.Conn, server *lookup.Server) (marks []routing.Entry, err error) {
	owners := conn.Rules().Owners
	var entries []routing.Entry
	for _, o := range st.Routes.Undropped {
		entry, owned := owners.Find(o.Kind, o.Name)
		switch {
		case o.IsSchema():
			entries = append(entries, owners.OwnedBy(o.Name.Schema)...)
		case owned && (entry.View == o.View || !o.Conditional):
			entries = append(entries, entry)
		case !owned && o.Kind == routing.KindTable:
			entry, exists, err := unowned(o, conn, server)
			if err != nil {
				return nil, err
			}
			if exists {
				entries = append(entries, entry)
			}
		}
	}
	for _, entry := range entries {
		// What several sources write to is never the way of one.
		if !entry.Kept && entry.Sharing == routing.Exclusive && !entry.History {
			entry.Kept = true
			marks = append(marks, entry)
		}
	}
	return marks, nil
}

// unowned returns an entry for a table that is older than the ledger, if the target has it and it is nobody else's.
func unowned(o *find.Object, conn *state.Conn, server *lookup.Server) (_ routing.Entry, exists bool, err error) {
	target, _, err := conn.Router().Route(o.Name)
	entry := routing.Entry{Source: o.Name, Target: target, View: o.View}
	if err != nil || conn.Router().IsExempt(target.Schema) {
		return entry, false, nil //nolint:nilerr // a name without a route has nothing on the target
	}
	policy, err := conn.Router().Policy(o.Name)
	_, taken := conn.Rules().Owners.Owner(o.Kind, target)
	if taken || err != nil || policy.Sharing() != routing.Exclusive {
		return entry, false, err
	}
	if server.Offline() { // a source logs an unconditional DROP only of what it had
		return entry, !o.Conditional, nil
	}
	exists, err = isOnTarget(entry, server)
	return entry, exists, err
}

// isOnTarget asks the catalog, since a probe that fails would cost the client the GTID that it has assigned.
func isOnTarget(table routing.Entry, server *lookup.Server) (bool, error) {
	if server.Offline() {
		return true, nil
	}
	listed, err := server.List(routing.KindTable, table.Target)
	return slices.ContainsFunc(listed, func(o lookup.Object) bool { return o.Name == table.Target }), err
}

// clearWay returns what must be done about kept objects before a statement can have its names.
func clearWay(st *plan.Statement, conn *state.Conn, server *lookup.Server, now time.Time) (Way, error) {
	c := clearing{conn: conn, server: server, now: now}
	c.inGroup = server.Offline() && conn.Dialect.Flavor == lex.MariaDB && st.Plan.Found.Verb != "RENAME"
	tables, others := c.obstacles(st.Routes)
	for _, entry := range others {
		if err := c.drop(entry); err != nil {
			return Way{}, err
		}
	}
	for _, entry := range tables {
		if err := c.moveAside(entry); err != nil {
			return Way{}, err
		}
	}
	return c.way, nil
}

type clearing struct {
	conn   *state.Conn
	server *lookup.Server
	now    time.Time
	// inGroup is set if a MariaDB replica may run the statements in one group, where RENAME TABLE is not allowed.
	inGroup bool
	way     Way
}

// obstacles lists the kept objects that have a name which the statement gives to something.
func (c *clearing) obstacles(routes *plan.Routes) (tables, others []routing.Entry) {
	note := func(kind routing.Kind, target routing.Name) {
		entry, held := c.conn.Rules().Owners.Owner(kind, target)
		list := &others
		if kind == routing.KindTable {
			list = &tables
		}
		if held && c.isKept(entry) && !slices.Contains(*list, entry) {
			*list = append(*list, entry)
		}
	}
	vacated := map[routing.Name]bool{}
	for _, b := range routes.Bindings {
		vacated[b.Target] = vacated[b.Target] || b.Role == find.RenameFrom
		takesName := b.Role == find.Create || b.Role == find.RenameTo && !vacated[b.Target]
		if takesName && !b.Untracked && !b.Deferred && !b.Temporary {
			note(b.Kind, b.Target)
		}
	}
	for _, constraint := range routes.Constraints {
		if constraint.Role == find.Create {
			note(constraint.Entry.Kind, constraint.Entry.Target)
		}
	}
	return tables, others
}

func (c *clearing) isKept(entry routing.Entry) bool {
	return entry.Kept || entry.Parent != "" && c.parent(entry).Kept
}

func (c *clearing) parent(child routing.Entry) routing.Entry {
	name := routing.Name{Schema: child.Source.Schema, Table: child.Parent}
	table, _ := c.conn.Rules().Owners.Find(routing.KindTable, name)
	return table
}

// ifExists lets a MariaDB replica run a statement twice, as it does if it is stopped inside a group.
func (c *clearing) ifExists() string {
	if c.conn.Dialect.Flavor == lex.MariaDB && c.conn.Dialect.Version >= 100502 {
		return "IF EXISTS "
	}
	return ""
}

func (c *clearing) drop(entry routing.Entry) error {
	statement := c.server.DropStatement(entry)
	c.way.Change.Release = append(c.way.Change.Release, entry)
	if entry.Kind == routing.KindForeignKey || entry.Kind == routing.KindCheck {
		table := c.parent(entry)
		exists, err := isOnTarget(table, c.server)
		if !exists || err != nil {
			return err
		}
		what := map[routing.Kind]string{routing.KindForeignKey: "FOREIGN KEY ", routing.KindCheck: "CHECK "}[entry.Kind]
		statement = "ALTER TABLE " + c.ifExists() + sqltext.Name(table.Target) +
			" DROP " + what + c.ifExists() + sqltext.Identifier(entry.Target.Table)
	}
	c.add(statement, "the kept %s %s is dropped, as its name is needed again", entry.Kind, entry.Target)
	return nil
}

func (c *clearing) moveAside(table routing.Entry) error {
	children := slices.DeleteFunc(c.conn.Rules().Owners.Children(table.Source), func(child routing.Entry) bool {
		return slices.Contains(c.way.Change.Release, child)
	})
	c.way.Change.Release = append(append(c.way.Change.Release, table), children...)
	exists, err := isOnTarget(table, c.server)
	if !exists || err != nil { // it has been dropped directly
		return err
	}
	if c.inGroup && table.View {
		c.add("DROP VIEW IF EXISTS "+sqltext.Name(table.Target),
			"the kept view %s is dropped, as its name is needed again", table.Target)
		return nil
	}
	aside := table
	aside.Source.Table, aside.Target.Table = dated(table.Source.Table, c.now), dated(table.Target.Table, c.now)
	c.now = c.now.Add(time.Microsecond) // long names may be equal once they are cut
	c.way.Change.Claim = append(c.way.Change.Claim, aside)
	for _, child := range children {
		child.Parent = aside.Source.Table
		c.way.Change.Claim = append(c.way.Change.Claim, child)
	}
	statement := renameTable + sqltext.Name(table.Target) + " TO " + sqltext.Name(aside.Target)
	if c.inGroup {
		statement = "ALTER TABLE " + c.ifExists() + sqltext.Name(table.Target) +
			" RENAME TO " + sqltext.Name(aside.Target)
	}
	c.add(statement, "the kept table %s is moved aside to %s, as its name is needed again", table.Target, aside.Target)
	return nil
}

func (c *clearing) add(statement, format string, args ...any) {
	c.way.Statements = append(c.way.Statements, statement)
	c.way.Notices = append(c.way.Notices, fmt.Sprintf(format, args...))
}

// dated adds the time in UTC to a name. It leaves room for the names that a server derives, such as orders_ibfk_12.
func dated(name string, now time.Time) string {
	suffix := strings.Replace(now.UTC().Format("_20060102_150405.000000"), ".", "_", 1)
	letters := []rune(name)
	room := routing.MaxNameLength - len(suffix) - len("_ibfk_99")
	return string(letters[:min(len(letters), room)]) + suffix
}

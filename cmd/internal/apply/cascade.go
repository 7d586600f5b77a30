package apply

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// cascade says which changes of a plan make foreign keys change other rows.
type cascade struct {
	onDelete   bool
	referenced []int // the fields whose updates cascade
	root       *node // nil if the target's keys do all that is needed
}

func (c *cascade) refersTo(field int) bool { return c != nil && slices.Contains(c.referenced, field) }

func (c *cascade) concerns(b *batch, r *row) bool {
	if c == nil {
		return false
	}
	if r.op == Delete {
		return c.onDelete
	}
	return slices.ContainsFunc(c.referenced, func(i int) bool { return b.changes(r, i) })
}

// changes reports whether an update may change a field.
func (b *batch) changes(r *row, field int) bool {
	before, after := b.cells[r.before+field], b.cells[r.after+field]
	return !after.absent() && !b.sameText(before, after)
}

// effect is what a cascade does to some rows of a table: it deletes them, or sets columns.
type effect struct {
	node      *node
	condition string
	set       map[string]string // literals by column, in lower case; nil for a delete
	emulated  bool
}

// walk follows one change through the foreign keys, as the server is about to.
// It reads before anything is changed, so a row that two keys reach is still found once.
type walk struct {
	script  *script
	row     *row
	effects []effect
	seen    map[visit]bool
}

type visit struct {
	edge    *edge
	parent  string
	deletes bool
}

// beforeCascade keeps the rows that a change's cascades will remove, and does what the target's keys will not.
func (w *rowWriter) beforeCascade(r *row) error {
	root := r.cascade.root
	if root == nil || w.script.target.dryRun != nil {
		return nil
	}
	var set map[string]string
	if r.op == Update {
		set = map[string]string{}
		for _, i := range r.cascade.referenced {
			if w.batch.changes(r, i) {
				set[strings.ToLower(r.plan.columns[i].Name)] = string(w.batch.bytes(w.batch.cells[r.after+i]))
			}
		}
	}
	k := walk{script: w.script, row: r, seen: map[visit]bool{}}
	if err := k.follow(root, string(w.batch.appendMatch(nil, r)), set); err != nil {
		return err
	}
	// A row that refers to itself is the change's own.
	for i, e := range k.effects {
		if e.node == root && r.op == Delete && !r.oldKey.absent() {
			k.effects[i].condition += " AND NOT (" + string(w.batch.appendKey(nil, r.plan, r.oldKey)) + ")"
		}
	}
	if err := k.keep(); err != nil {
		return err
	}
	return k.emulate()
}

// follow adds the effects of deleting the rows that some clauses select, or of setting columns in them.
func (k *walk) follow(n *node, clauses string, set map[string]string) error {
	for i := range n.edges {
		e := &n.edges[i]
		childSet, cascades := e.consequence(set)
		if !cascades {
			continue
		}
		condition, err := k.children(n, e, clauses, set == nil)
		if err != nil {
			return err
		}
		if condition == "" {
			continue
		}
		k.effects = append(k.effects, effect{e.child, condition, childSet, e.emulated})
		if err := k.follow(e.child, " WHERE "+e.child.own+condition, childSet); err != nil {
			return err
		}
	}
	return nil
}

// consequence returns what a key does to the children of a row that is deleted, or has columns set.
func (e *edge) consequence(set map[string]string) (childSet map[string]string, cascades bool) {
	rule := e.OnDelete
	if set != nil {
		rule, childSet = "", map[string]string{}
		for i, name := range e.ParentColumns {
			if literal, changed := set[strings.ToLower(name)]; changed {
				rule, childSet[strings.ToLower(e.Columns[i])] = e.OnUpdate, literal
			}
		}
	}
	if rule == "SET NULL" {
		childSet = map[string]string{}
		for _, name := range e.Columns {
			childSet[strings.ToLower(name)] = null
		}
	}
	return childSet, acts(rule)
}

// children returns the condition for the children of the selected rows that were not reached before, if any.
func (k *walk) children(parent *node, e *edge, clauses string, deletes bool) (string, error) {
	var selected []string
	for _, name := range e.ParentColumns {
		name = sqltext.Identifier(name)
		selected = append(selected, name+" IS NULL", "CAST("+name+" AS BINARY)")
	}
	rows, err := k.script.query(k.row, "SELECT "+strings.Join(selected, ",")+" FROM "+parent.quoted+clauses+
		" FOR UPDATE")
	var alternatives []string
	for _, row := range rows {
		var parts []string
		for i, name := range e.ParentColumns {
			if row[2*i] == "0" {
				column := parent.definition.Columns[parent.definition.Position(name)]
				parts = append(parts, sqltext.Identifier(e.Columns[i])+"="+column.Literal(row[2*i+1]))
			}
		}
		v := visit{e, strings.Join(parts, " AND "), deletes}
		if len(parts) == len(e.Columns) && !k.seen[v] {
			k.seen[v] = true
			alternatives = append(alternatives, v.parent)
		}
	}
	if len(alternatives) == 0 {
		return "", err
	}
	return "(" + strings.Join(alternatives, " OR ") + ")", nil
}

// keep copies each table's rows with one statement for each event, so that none is copied twice.
func (k *walk) keep() error {
	done := map[*node]bool{}
	for _, e := range k.effects {
		n := e.node
		if n.history == nil || done[n] {
			continue
		}
		done[n] = true
		deleted, updated := k.conditionFor(n, true), k.conditionFor(n, false)
		at := history.TimeLiteral(k.row.time)
		if err := k.script.statement(k.row, n.history.Copy(history.Delete, at, " WHERE "+n.own+deleted)); err != nil {
			return err
		}
		if !n.history.updates {
			continue
		}
		clauses := " WHERE " + n.own + updated + " AND " + deleted + " IS NOT TRUE"
		if err := k.script.statement(k.row, n.history.Copy(history.Update, at, clauses)); err != nil {
			return err
		}
	}
	return nil
}

func (k *walk) conditionFor(n *node, deleted bool) string {
	conditions := []string{"FALSE"}
	for _, e := range k.effects {
		if e.node == n && (e.set == nil) == deleted {
			conditions = append(conditions, e.condition)
		}
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// emulate deletes first, since an update could take a row out of a delete's condition.
func (k *walk) emulate() error {
	var deletes, updates []string
	for _, e := range k.effects {
		where := " WHERE " + e.node.own + e.condition
		switch {
		case !e.emulated:
		case e.set == nil:
			deletes = append(deletes, "DELETE FROM "+e.node.quoted+where)
		default:
			updates = append(updates, e.node.update(e.set)+where)
		}
	}
	for _, statement := range append(deletes, updates...) {
		if err := k.script.statement(k.row, statement); err != nil {
			return err
		}
	}
	return nil
}

// update returns an UPDATE, up to its condition, that sets some columns and lets no other follow the clock.
func (t *table) update(set map[string]string) string {
	var assignments []string
	for _, c := range t.definition.Columns {
		name := sqltext.Identifier(c.Name)
		if literal, given := set[strings.ToLower(c.Name)]; given {
			assignments = append(assignments, name+"="+literal)
		} else if c.OnUpdate {
			assignments = append(assignments, name+"="+name)
		}
	}
	return "UPDATE " + t.quoted + " SET " + strings.Join(assignments, ",")
}

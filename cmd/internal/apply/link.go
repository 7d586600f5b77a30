package apply

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// links holds the foreign keys that change a child's rows, by parent.
type links struct {
	onTarget map[routing.Name][]inspect.ForeignKey // with the target's names
	// onSource are those of this origin's shared tables, with source names. The target does not have them.
	onSource map[routing.Name][]inspect.ForeignKey
	nodes    map[nodeName]*node
}

// nodeName is a source table or, for one that no source of this origin owns, only a target.
type nodeName struct{ source, target routing.Name }

// node is a table that a cascade can reach. It does not change once a plan has it.
type node struct {
	*table
	edges []edge
}

type edge struct {
	inspect.ForeignKey
	child *node
	// emulated is set if the target lacks the key, so that the writer must change the child's rows itself.
	emulated bool
}

func acts(rule string) bool { return rule == "CASCADE" || rule == "SET NULL" }

func (ts *tables) loadLinks() error {
	if ts.links != nil {
		return nil
	}
	keys, err := inspect.ForeignKeys(ts.store.target.Query)
	if err != nil {
		return err
	}
	l := &links{map[routing.Name][]inspect.ForeignKey{}, map[routing.Name][]inspect.ForeignKey{}, map[nodeName]*node{}}
	add := func(to map[routing.Name][]inspect.ForeignKey, keys []inspect.ForeignKey) {
		for _, key := range keys {
			if acts(key.OnDelete) || acts(key.OnUpdate) {
				key.Parent, key.Child = ts.store.target.fold(key.Parent), ts.store.target.fold(key.Child)
				to[key.Parent] = append(to[key.Parent], key)
			}
		}
	}
	add(l.onTarget, keys)
	if sharesTables(ts.session.router) {
		members, err := ts.store.members("origin=" + sqltext.String(ts.session.router.Origin()))
		if err != nil {
			return err
		}
		for _, m := range members {
			add(l.onSource, m.definition.ForeignKeys)
		}
	}
	ts.links = l
	return nil
}

func sharesTables(router *routing.Router) bool {
	return slices.ContainsFunc(router.Rules(), func(rule routing.Rule) bool {
		return rule.Merge || rule.Conflict != ""
	})
}

// link works out what the changes of a plan may cascade to.
func (ts *tables) link(p *TablePlan) error {
	if err := ts.loadLinks(); err != nil {
		return err
	}
	c := &cascade{}
	onTarget, onSource := ts.links.onTarget[p.Target], ts.links.onSource[p.Source]
	for _, key := range slices.Concat(onTarget, onSource) {
		c.onDelete = c.onDelete || acts(key.OnDelete)
		for _, name := range key.ParentColumns {
			if i := p.field(name); i >= 0 && acts(key.OnUpdate) {
				c.referenced = append(c.referenced, i)
			}
		}
	}
	if len(onTarget)+len(onSource) > 0 && ts.session.router.HasPolicies() {
		root, err := ts.node(nodeName{p.Source, p.Target})
		if err != nil {
			ts.links = nil
			return err
		}
		if root.needsWalk(map[*node]bool{}) {
			c.root = root
		}
	}
	p.cascade = c
	return nil
}

func (ts *tables) node(name nodeName) (*node, error) {
	if n := ts.links.nodes[name]; n != nil {
		return n, nil
	}
	t, err := ts.reachedTable(name)
	if err != nil {
		return nil, err
	}
	n := &node{table: t}
	ts.links.nodes[name] = n
	for _, key := range ts.links.onTarget[name.target] {
		if t.policy.Merge {
			return nil, fmt.Errorf("%w: the foreign key %s of %s cascades from the merged table %s, "+
				"and cannot tell one source's rows from another's; merge that table too, or drop the key",
				ErrMerge, key.Name, key.Child, t.target)
		}
		child, err := ts.node(ts.nameOf(key.Child))
		if err != nil {
			return nil, err
		}
		n.edges = append(n.edges, edge{key, child, false})
	}
	for _, key := range ts.links.onSource[name.source] {
		target, err := ts.route(key.Child)
		if err != nil {
			return nil, err
		}
		child, err := ts.node(nodeName{key.Child, target})
		if err != nil {
			return nil, err
		}
		n.edges = append(n.edges, edge{key, child, true})
	}
	return n, nil
}

// nameOf finds the source of a target table.
func (ts *tables) nameOf(target routing.Name) nodeName {
	for _, holder := range ts.session.ledger.Holders(target) {
		if holder.Origin == ts.session.router.Origin() && !holder.History {
			return nodeName{holder.Source, target}
		}
	}
	// A table that was loaded in some other way has no owner until it is first written.
	if sources := ts.session.router.Sources(target); len(sources) == 1 {
		return nodeName{sources[0], target}
	}
	return nodeName{target: target}
}

func (ts *tables) reachedTable(name nodeName) (t *table, err error) {
	if name.source == (routing.Name{}) {
		t = &table{target: name.target, quoted: sqltext.Name(name.target)}
		t.definition, err = inspect.ReadTable(name.target, ts.store.target.Query)
		return t, err
	}
	return ts.surveyed(name.source)
}

// needsWalk reports whether a cascade from the node can reach a history, or a key that the target lacks.
func (n *node) needsWalk(seen map[*node]bool) bool {
	if seen[n] {
		return false
	}
	seen[n] = true
	return slices.ContainsFunc(n.edges, func(e edge) bool {
		return e.emulated || e.child.history != nil || e.child.needsWalk(seen)
	})
}

// warnOfUnseenCascades is for a source that neither reports cascades nor lets the target repeat them.
func (ts *tables) warnOfUnseenCascades(t *table) error {
	if err := ts.loadLinks(); err != nil {
		return err
	}
	warn := func(key inspect.ForeignKey, child routing.Name) {
		policy, err := ts.session.router.Policy(child)
		if err == nil && policy.HasHistory() && key.OnDelete == "CASCADE" {
			ts.store.notice(history.UnseenCascade(key, policy.History))
		}
	}
	for _, key := range ts.links.onTarget[t.target] {
		warn(key, ts.nameOf(key.Child).source)
	}
	for _, key := range ts.links.onSource[t.source] {
		warn(key, key.Child)
	}
	return nil
}

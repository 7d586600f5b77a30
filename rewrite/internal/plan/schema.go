package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/placement"
	"github.com/tableroute/tableroute/routing"
)

// schemaTarget returns the one schema that stands for a source in a statement.
func (rs *resolver) schemaTarget(o *find.Object) (string, error) {
	source := o.Name.Schema
	route, err := rs.conn.Router().Schema(source)
	switch {
	case o.Role == find.Privilege:
		return rs.grantTarget(o)
	case err != nil:
		return "", err
	case o.Whole:
		return rs.wholeTarget(source, route)
	case o.Role != find.Read && o.Deferred:
		targets := placement.Targets(source, route)
		if len(targets) != 1 || rs.conn.Rules().MayBeShared(source, targets[0]) ||
			o.Role == find.Drop && placement.IsRouted(route) {
			return "", fmt.Errorf("%w: a program's DDL on the routed schema %s would run unchecked; "+
				"send it as a statement of its own", routing.ErrTableRoutingFailed, source)
		}
		return targets[0], nil
	case o.Role != find.Read:
		targets, err := rs.conn.Rules().DDLTargets(source, route)
		if err != nil {
			return "", err
		}
		return targets[0], nil
	case len(placement.Targets(source, route)) > 1 || route.PerTable:
		if !rs.mayConsult() {
			return source, nil
		}
	}
	return rs.server.DefaultSchema(source)
}

// wholeTarget returns the schema that holds all of a source and nothing else.
func (rs *resolver) wholeTarget(source string, route routing.SchemaRoute) (string, error) {
	targets := placement.Targets(source, route)
	if rs.mayConsult() && (len(targets) != 1 || route.PerTable || rs.conn.Rules().MayBeShared(source, targets[0])) {
		return "", fmt.Errorf("%w: no schema of the target holds all of %s and nothing else; "+
			"name its tables, or run the statement directly on the target", routing.ErrTableRoutingFailed, source)
	}
	return cmp.Or(append(targets, source)...), nil
}

// grantTarget routes the schema of GRANT or REVOKE, which must cover the same tables afterwards.
func (rs *resolver) grantTarget(o *find.Object) (string, error) {
	pattern := o.Name.Schema
	source := catalog.UnescapePattern(pattern)
	refuse := func(why string) (string, error) {
		return "", fmt.Errorf("%w: privileges on schema %s %s; grant them table by table, or directly on the target",
			routing.ErrTableRoutingFailed, pattern, why)
	}
	if pattern == "%" || len(rs.conn.Router().Rules()) == 0 || !rs.mayConsult() {
		return pattern, nil
	}
	if strings.Contains(strings.ReplaceAll(pattern, `\%`, ""), "%") {
		return refuse("go by a pattern, which cannot be routed")
	}
	route, err := rs.conn.Router().Schema(source)
	if err != nil {
		return "", err
	}
	targets := placement.Targets(source, route)
	switch {
	case len(targets) != 1 || route.PerTable:
		return refuse("would have to cover more than one target schema")
	case rs.conn.Router().Shared(source, targets[0]) || rs.conn.Rules().OthersUse(source, targets[0]):
		return refuse("would also cover other sources' tables in " + targets[0])
	case source != pattern:
		return catalog.EscapePattern(targets[0]), nil
	}
	return targets[0], nil
}

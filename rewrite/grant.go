package rewrite

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

var (
	unescapeWildcards = strings.NewReplacer(`\_`, "_", `\%`, "%")
	escapeWildcards   = strings.NewReplacer("_", `\_`, "%", `\%`)
)

// grantTarget routes the schema of GRANT or REVOKE, which must cover the same tables afterwards.
func (pl *planner) grantTarget(o *find.Object) (string, error) {
	pattern := o.Name.Schema
	source := unescapeWildcards.Replace(pattern)
	refuse := func(why string) (string, error) {
		return "", fmt.Errorf("%w: privileges on schema %s %s; grant them table by table, or directly on the target",
			routing.ErrTableRoutingFailed, pattern, why)
	}
	if pattern == "%" || len(pl.router().Rules()) == 0 || !pl.mayConsult() {
		return pattern, nil
	}
	if strings.Contains(strings.ReplaceAll(pattern, `\%`, ""), "%") {
		return refuse("go by a pattern, which cannot be routed")
	}
	route, err := pl.router().Schema(source)
	if err != nil {
		return "", err
	}
	targets := pl.targetsOf(source, route)
	switch {
	case len(targets) != 1 || route.PerTable:
		return refuse("would have to cover more than one target schema")
	case pl.router().Shared(source, targets[0]) || pl.othersUse(source, targets[0]):
		return refuse("would also cover other sources' tables in " + targets[0])
	case source != pattern:
		return escapeWildcards.Replace(targets[0]), nil
	}
	return targets[0], nil
}

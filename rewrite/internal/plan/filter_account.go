package plan

import (
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// accounts stands for users, roles and grants among what filters have dropped.
var accounts = routing.Name{Schema: "mysql", Table: "user"}

// filterAccount skips a statement about accounts if they are ignored, and a grant on what the target never got.
func (rs *resolver) filterAccount() {
	if rs.conn.Router().IgnoresAccounts() && rs.mayConsult() { // a skip is never cached
		rs.routes.Skip, rs.routes.Filtered = true, []routing.Name{accounts}
		return
	}
	for _, o := range rs.found.Objects {
		if o.Role == find.Privilege && o.Name.Schema != "" && rs.isFilteredOut(o) {
			rs.routes.Skip, rs.routes.Filtered = true, []routing.Name{o.Name}
		}
	}
}

// isFilteredOut reports whether an object is out of scope, or is unknown and would not have been created.
func (rs *resolver) isFilteredOut(o *find.Object) bool {
	router, name := rs.conn.Router(), rs.filteredName(o)
	if o.IsSchema() {
		isPattern := strings.Contains(strings.ReplaceAll(name.Schema, `\%`, ""), "%")
		return !isPattern && !router.InScope(routing.Name{Schema: catalog.UnescapePattern(name.Schema)})
	}
	if !router.InScope(name) {
		return true
	}
	if _, known := rs.conn.Rules().Owners.Find(o.Kind, o.Name); known {
		return false
	}
	if o.Kind != routing.KindTable {
		return router.Ignores(name, routing.EventRoutine)
	}
	return router.Ignores(name, routing.EventCreateTable) || router.Ignores(name, routing.EventCreateView)
}

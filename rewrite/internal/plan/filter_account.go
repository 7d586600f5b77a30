package plan

import (
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// accounts stands for users, roles and grants among what filters have dropped.
var accounts = routing.Name{Schema: "mysql", Table: "user"}

// account skips a statement about accounts if they are ignored, and a grant on what the target never got.
func (f *filter) account() {
	if f.conn.Router().IgnoresAccounts() && f.out.mayConsult() { // a skip is never cached
		f.routes.Skip, f.routes.Filtered = true, []routing.Name{accounts}
		return
	}
	for _, o := range f.found.Objects {
		if o.Role == find.Privilege && o.Name.Schema != "" && f.isFilteredOut(o) {
			f.routes.Skip, f.routes.Filtered = true, []routing.Name{o.Name}
		}
	}
}

// isFilteredOut reports whether an object is out of scope, or is unknown and would not have been created.
func (f *filter) isFilteredOut(o *find.Object) bool {
	router, name := f.conn.Router(), f.filteredName(o)
	if o.IsSchema() {
		isPattern := strings.Contains(strings.ReplaceAll(name.Schema, `\%`, ""), "%")
		return !isPattern && !router.InScope(routing.Name{Schema: catalog.UnescapePattern(name.Schema)})
	}
	if !router.InScope(name) {
		return true
	}
	if _, known := f.conn.Rules().Owners.Find(o.Kind, o.Name); known {
		return false
	}
	if o.Kind != routing.KindTable {
		return router.Ignores(name, routing.EventRoutine)
	}
	return router.Ignores(name, routing.EventCreateTable) || router.Ignores(name, routing.EventCreateView)
}

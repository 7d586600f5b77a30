package changeevent

import (
	"regexp"
	"strings"

	"github.com/tableroute/tableroute/routing"
)

var tableID = regexp.MustCompile(`^"((?:[^"]|"")+)"\."((?:[^"]|"")+)"(?:,|$)`)

// ParseTableIDs reads the id of a table change: "db"."table", or for a rename two of them with a comma between.
func ParseTableIDs(id string) (names []routing.Name, ok bool) {
	for id != "" {
		match := tableID.FindStringSubmatch(id)
		if match == nil {
			return nil, false
		}
		names = append(names, routing.Name{
			Schema: strings.ReplaceAll(match[1], `""`, `"`),
			Table:  strings.ReplaceAll(match[2], `""`, `"`),
		})
		id = id[len(match[0]):]
	}
	return names, len(names) > 0
}

// FormatTableIDs is the inverse of ParseTableIDs.
func FormatTableIDs(names []routing.Name) string {
	ids := make([]string, len(names))
	for i, name := range names {
		ids[i] = quote(name.Schema) + "." + quote(name.Table)
	}
	return strings.Join(ids, ",")
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// RenamedTo returns the table that tableChanges gives as renamed to name. The connector may have folded both.
func (e *Event) RenamedTo(name routing.Name) (old routing.Name, ok bool) {
	for change := range e.TableChanges.Elements() {
		previous, _ := ParseTableIDs(string(change.Get("previousId").Text()))
		names, _ := ParseTableIDs(string(change.Get("id").Text()))
		names = append(previous, names...)
		if len(names) == 2 && names[1].Fold() == name.Fold() {
			return names[0], true
		}
	}
	return routing.Name{}, false
}

// Package fence keeps replayed statements off the primary's objects where both share a server.
package fence

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/routing"
)

const (
	// ErrOutsideShadow is a statement that concerns only what the shadow has no copy of.
	ErrOutsideShadow routing.Cause = "ErrOutsideShadow"
	// ErrReachesPrimary is a statement that concerns the shadow, but could also change what is the primary's.
	ErrReachesPrimary routing.Cause = "ErrReachesPrimary"
)

// Side is the rules and the ledger of the primary or of the shadow.
type Side struct {
	Router *routing.Router
	Ledger *routing.Ledger
}

// Fence decides whether a statement stays on the shadow's side. The catalog must be fresh.
type Fence struct {
	Primary, Shadow Side
	Catalog         catalog.Reader
}

// Check is a [profile.Guard].
func (f Fence) Check(statement *profile.Statement, uses []profile.Use) error {
	if f.Catalog.FoldsCase() {
		f.Primary.Router, f.Shadow.Router = f.Primary.Router.Folded(), f.Shadow.Router.Folded()
	}
	if statement.Has(profile.SetsGTID) || isOutside(statement, uses) {
		return fmt.Errorf("%w: no rule of the shadow's applies", ErrOutsideShadow)
	}
	if err := checkTraits("the statement", statement.Traits); err != nil {
		return err
	}
	w := walk{Fence: f, seen: map[visit]bool{}}
	for _, use := range uses {
		if err := w.named(statement, use); err != nil {
			return err
		}
	}
	return nil
}

func isRouted(use profile.Use) bool { return use.Source != use.Target }

// isOutside reports whether leaving a statement out costs the shadow nothing. A read may still set a variable for
// later.
func isOutside(statement *profile.Statement, uses []profile.Use) bool {
	var writes, reads []profile.Use
	for _, use := range uses {
		switch {
		case use.Deferred && statement.Has(profile.Defines):
		case use.Access == profile.Write:
			writes = append(writes, use)
		case use.Kind == routing.KindTable && use.Target.Table != "":
			reads = append(reads, use)
		}
	}
	if len(writes) > 0 {
		return !slices.ContainsFunc(writes, isRouted) &&
			(writes[0].Kind == routing.KindTable || !slices.ContainsFunc(uses, isRouted))
	}
	return len(reads) > 0 && !slices.ContainsFunc(uses, isRouted) && !statement.Has(profile.Variables)
}

func checkTraits(subject string, traits profile.Trait) error {
	switch {
	case traits&profile.Opaque != 0:
		return refuse("%s runs dynamic SQL or row events, whose tables cannot be checked", subject)
	case traits&(profile.ServerWide|profile.UserLocks|profile.SetsGTID) != 0:
		return refuse("%s acts on the whole server", subject)
	}
	return nil
}

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s; put the shadow on a server of its own to replay this",
		ErrReachesPrimary, fmt.Sprintf(format, args...))
}

// routesTo reports whether a side's rules may send a table with another name there.
func (s Side) routesTo(target routing.Name) bool {
	isOther := func(source routing.Name) bool { return source != target }
	return slices.ContainsFunc(s.Router.Sources(target), isOther) || !s.Router.Traceable(target)
}

func (f Fence) isPrimarys(table routing.Name) bool {
	_, owned := f.Primary.Ledger.Owner(routing.KindTable, table)
	return owned || f.Primary.routesTo(table)
}

// isShadows reports whether the shadow's rules lead to a table, and nothing of the primary's does.
func (f Fence) isShadows(table routing.Name) bool {
	return !f.isPrimarys(table) && !f.Shadow.Router.IsExempt(table.Schema) && f.Shadow.routesTo(table)
}

// isShadowsSchema reports whether a schema that the shadow's rules gave for source is the shadow's alone.
func (f Fence) isShadowsSchema(source, schema string) bool {
	return schema != source && len(f.Primary.Ledger.Users(schema)) == 0 && !f.Primary.Router.Shared(schema, schema)
}

package check

import (
	"maps"
	"slices"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// recordSchemas gives a record to each routed source schema that the target holds, and drops those of the others.
func (a *adoption) recordSchemas() error {
	listed := a.schemas(a.content)
	occupied := a.occupiedSchemas(listed)
	for _, record := range a.ledger.Schemas() {
		occupied[record.Source] = append(occupied[record.Source], record.Targets...)
	}
	for _, source := range slices.Sorted(maps.Keys(occupied)) {
		if err := a.recordSchema(source, occupied[source], listed); err != nil {
			return err
		}
	}
	return nil
}

// occupiedSchemas returns, by routed source schema, the target schemas that hold its objects or are its alone.
func (a *adoption) occupiedSchemas(listed map[string]defaults) map[string][]string {
	occupied := map[string][]string{}
	for target := range listed {
		for _, source := range a.ledger.Users(target) {
			occupied[source] = append(occupied[source], target)
		}
		for _, source := range a.router.Sources(routing.Name{Schema: target}) {
			_, atSource := a.sourceDefaults(source.Schema)
			if name := a.schema(source.Schema); name != target && !a.router.Shared(name, target) &&
				(a.source == nil || atSource) {
				occupied[name] = append(occupied[name], target)
			}
		}
	}
	maps.DeleteFunc(occupied, func(source string, _ []string) bool {
		route, err := a.router.Schema(source)
		return err != nil || len(route.Targets) == 0 && !route.PerTable
	})
	return occupied
}

func (a *adoption) sourceDefaults(schema string) (d defaults, found bool) {
	if a.source != nil {
		d, found = a.source.defaults[a.schema(schema)]
	}
	return d, found
}

func (a *adoption) recordSchema(source string, occupied []string, listed map[string]defaults) error {
	old, recorded := a.ledger.Schema(source)
	targets, err := a.existingTargets(source, occupied, listed)
	switch claim := (Claim{Kind: "schema", Source: Name{Schema: source}}); {
	case err != nil:
		return err
	case len(targets) == 0 && recorded:
		a.report.Ledger.Released = append(a.report.Ledger.Released, claim)
		return a.apply(routing.Change{DropSchema: source})
	case slices.Equal(slices.Sorted(slices.Values(targets)), slices.Sorted(slices.Values(old.Targets))):
		return nil
	default:
		a.report.Ledger.Adopted = append(a.report.Ledger.Adopted, claim)
	}
	d, atSource := a.sourceDefaults(source)
	switch {
	case recorded:
		d = defaults{old.Charset, old.Collation}
	case !atSource:
		d = listed[targets[0]]
	}
	return a.apply(routing.Change{PutSchema: &routing.SchemaRecord{Source: source, Targets: targets, Charset: d.charset,
		Collation: d.collation}})
}

// existingTargets returns the occupied schemas that the target still has, those that the rules name first.
func (a *adoption) existingTargets(
	source string, occupied []string, listed map[string]defaults,
) (targets []string, err error) {
	route, _ := a.router.Schema(source) // With an error there are none that the rules name.
	slices.Sort(occupied)
	for _, target := range slices.Concat(route.Targets, occupied) {
		target = a.schema(target)
		if slices.Contains(targets, target) || !slices.Contains(occupied, target) {
			continue
		}
		found := inspect.Present
		if _, isListed := listed[target]; !isListed {
			found, err = inspect.Find(routing.KindTable, routing.Name{Schema: target}, a.target.query)
			if err != nil {
				return nil, err
			}
		}
		if found != inspect.Absent {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

package check

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// claimsPerWrite keeps each write to the ledger, and each wait of other proxies, short.
const claimsPerWrite = 2000

// adoption is one run of bringing a ledger in line with a target.
type adoption struct {
	naming
	ledger  *routing.Ledger
	source  *survey // nil if there is none
	target  *server
	content inventory // of the target
	listed  map[key]object
	report  *Report

	// former holds released entries, by where their object would be now if it was moved by hand.
	former   map[key]routing.Entry
	disowned []routing.Name // tables whose owner a crash has hidden for good
}

func adopt(router *routing.Router, ledger *routing.Ledger, source *survey, target *server, report *Report) error {
	content, err := target.inventory(router)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	a := &adoption{
		naming: newNaming(router, target.FoldsCase), ledger: ledger, source: source, target: target, content: content,
		listed: map[key]object{}, report: report, former: map[key]routing.Entry{},
	}
	for _, o := range content.objects {
		a.listed[a.key(o.kind, o.name)] = o
	}
	report.Ledger = &Changes{Adopted: []Claim{}, Released: []Claim{}}
	for _, step := range []func() error{a.settleDoubts, a.releaseAbsent, a.claimObjects, a.recordSchemas} {
		if err := step(); err != nil {
			return err
		}
	}
	report.Ledger.Entries = len(ledger.Entries())
	return nil
}

func (a *adoption) settleDoubts() (err error) {
	a.disowned, err = a.ledger.Settle(func(e routing.Entry) (bool, error) {
		found, err := a.target.presence(e, routing.Name{})
		if err == nil && found == inspect.Hidden {
			err = fmt.Errorf("a crash left %s in doubt, and %w; grant it SELECT", e.Target, routing.ErrHidden)
		}
		return found == inspect.Present, err
	})
	return err
}

// releaseAbsent voids the claims on what the target says is gone.
func (a *adoption) releaseAbsent() error {
	before := a.ledger.Entries()
	for _, e := range before {
		if _, listed := a.listed[a.key(e.Kind, e.Target)]; listed {
			continue
		}
		found := inspect.Present
		_, err := a.ledger.Resolve(e, func(e routing.Entry) (exists bool, err error) {
			found, err = a.target.presence(e, a.tableOf(e))
			return found != inspect.Absent, err
		})
		if err != nil {
			return err
		}
		if found == inspect.Hidden {
			a.report.note(hiddenByGrants, fmt.Sprintf("the target's account may not see the %s %s, so it stays with %s",
				e.Kind, e.Target, e.Source), e.Target)
		}
	}
	for _, e := range before {
		if _, held := a.ledger.Owner(e.Kind, e.Target); !held {
			a.report.Ledger.Released = append(a.report.Ledger.Released, claimOf(e))
			if a.ledger.IsPrivate(e) {
				a.former[a.key(e.Kind, a.whereNow(e))] = e
			}
		}
	}
	return nil
}

// tableOf returns the target table of a trigger or constraint.
func (a *adoption) tableOf(child routing.Entry) routing.Name {
	parent := routing.Name{Schema: child.Source.Schema, Table: child.Parent}
	if owner, found := a.ledger.Find(routing.KindTable, parent); found {
		return owner.Target
	}
	table, _, _ := a.router.Route(parent) // Without a route there is no such table, and asking says so.
	return routing.Name{Schema: child.Target.Schema, Table: table.Table}
}

// whereNow returns where the present rules put an entry's object, or the zero name.
func (a *adoption) whereNow(e routing.Entry) routing.Name {
	if e.Parent == "" {
		target, _, _ := a.route(e.Kind, e.Source)
		return target
	}
	table, _, _ := a.router.Route(routing.Name{Schema: e.Source.Schema, Table: e.Parent})
	return routing.Name{Schema: table.Schema, Table: e.Target.Table}
}

// claimObjects finds owners for tables, routines and events, and then for what hangs on the tables.
func (a *adoption) claimObjects() error {
	histories, err := a.claimHistories()
	if err != nil {
		return err
	}
	for _, children := range []bool{false, true} {
		var claims []routing.Entry
		for _, o := range a.content.objects {
			if (o.parent != "") != children {
				continue
			}
			held, owned := a.ledger.Owner(o.kind, a.fold(o.name))
			if owned && !a.ledger.IsPrivate(held) ||
				!owned && o.kind == routing.KindTable && (histories[a.key(o.kind, o.name)] || a.isShared(o.name)) {
				continue
			}
			if e, found := a.entryFor(o, held); found && e != held {
				claims = append(claims, e)
			}
		}
		if err := a.claim(claims); err != nil {
			return err
		}
	}
	return nil
}

func (a *adoption) claim(claims []routing.Entry) error {
	for batch := range slices.Chunk(claims, claimsPerWrite) {
		if err := a.apply(routing.Change{Claim: batch}); err != nil {
			return err
		}
	}
	for _, e := range claims {
		a.report.Ledger.Adopted = append(a.report.Ledger.Adopted, claimOf(e))
	}
	return nil
}

func (a *adoption) apply(change routing.Change) error {
	pending, err := a.ledger.Begin(change)
	if err != nil {
		return err
	}
	return pending.Commit()
}

func claimOf(e routing.Entry) Claim {
	if e.History {
		return Claim{"history", Name(e.Source), Name(e.Target)}
	}
	if e.View {
		return Claim{"view", Name(e.Source), Name(e.Target)}
	}
	return Claim{e.Kind.String(), Name(e.Source), Name(e.Target)}
}

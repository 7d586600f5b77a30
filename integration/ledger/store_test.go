package ledger

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/routing"
)

func ledgerEntry(source, target string) routing.Entry {
	name := func(text string) routing.Name {
		schema, table, _ := strings.Cut(text, ".")
		return routing.Name{Schema: schema, Table: table}
	}
	return routing.Entry{Source: name(source), Target: name(target)}
}

var (
	ledgerSales = ledgerEntry("sales.orders", "archive.orders")
	ledgerCRM   = ledgerEntry("crm.orders", "archive.orders")
)

func ledgerClaim(entries ...routing.Entry) routing.Change   { return routing.Change{Claim: entries} }
func ledgerRelease(entries ...routing.Entry) routing.Change { return routing.Change{Release: entries} }

// ledgerHolding stands for a target that has the given entries' targets and no others.
func ledgerHolding(entries ...routing.Entry) func(routing.Entry) (bool, error) {
	return func(asked routing.Entry) (bool, error) {
		for _, e := range entries {
			if e.Target == asked.Target {
				return true, nil
			}
		}
		return false, nil
	}
}

// testLedger is a ledger whose failures fail the test.
type testLedger struct {
	*routing.Ledger
	t       *testing.T
	options routing.LedgerOptions
}

func openTestLedger(t *testing.T, options routing.LedgerOptions) *testLedger {
	t.Helper()
	ledger, err := routing.OpenLedger(t.Context(), options)
	harness.Check(t, err)
	t.Cleanup(func() { _ = ledger.Close() })
	return &testLedger{ledger, t, options}
}

// restart leaves pending changes as a crash would.
func (l *testLedger) restart() {
	harness.Check(l.t, l.Close())
	*l = *openTestLedger(l.t, l.options)
}

func (l *testLedger) begin(change routing.Change) *routing.Pending {
	l.t.Helper()
	pending, err := l.Begin(change)
	harness.Check(l.t, err)
	return pending
}

func (l *testLedger) commit(change routing.Change) {
	l.t.Helper()
	harness.Check(l.t, l.begin(change).Commit())
}

func (l *testLedger) refuses(change routing.Change, cause routing.Cause) {
	l.t.Helper()
	if _, err := l.Begin(change); !errors.Is(err, cause) {
		l.t.Fatalf("got %v, want %s", err, cause)
	}
}

// standing is what a statement would be told: "owned", "free", or the name of its refusal.
func (l *testLedger) standing(e routing.Entry) string {
	_, err := l.Epoch()
	owned := false
	if err == nil {
		owned, err = l.Check(e.Kind, e.Source, e.Target)
	}
	if cause, ok := errors.AsType[routing.Cause](err); ok {
		return string(cause)
	}
	return map[bool]string{true: "owned", false: "free"}[owned]
}

func (l *testLedger) resolve(holder routing.Entry, exists func(routing.Entry) (bool, error)) bool {
	l.t.Helper()
	changed, err := l.Resolve(holder, exists)
	harness.Check(l.t, err)
	return changed
}

const ledgerConflict = string(routing.ErrTableRouteConflict)

var ledgerSuite = map[string]func(t *testing.T, l *testLedger){
	"everything survives a restart": func(t *testing.T, l *testLedger) {
		trigger := ledgerEntry("sales.tr", "archive.t'r`\\é")
		trigger.Kind, trigger.Parent, trigger.Body, trigger.RoutedBody = routing.KindTrigger, "orders", "\xff\x00'", "b"
		schema := routing.SchemaRecord{Source: "hr", Targets: []string{"archive"}, Charset: "latin1", Collation: "latin1_bin"}
		l.commit(routing.Change{Claim: []routing.Entry{ledgerSales, trigger}, PutSchema: &schema})
		l.restart()
		harness.Equal(t, l.Entries(), []routing.Entry{ledgerSales, trigger})
		harness.Equal(t, l.OwnedBy("sales"), l.Entries())
		harness.Equal(t, l.Children(ledgerSales.Source), []routing.Entry{trigger})
		harness.Equal(t, l.Schemas(), []routing.SchemaRecord{schema})
		harness.Equal(t, l.Users("archive"), []string{"hr", "sales"})
		found, _ := l.Find(routing.KindTrigger, trigger.Source)
		harness.Equal(t, found, trigger)

		l.commit(routing.Change{Release: l.Entries(), DropSchema: "hr"})
		harness.Equal(t, len(l.Users("archive"))+len(l.Children(ledgerSales.Source)), 0)
		l.restart()
		harness.Equal(t, len(l.Entries())+len(l.Schemas()), 0)
	},
	"a claim holds from its beginning and a failed one leaves nothing": func(t *testing.T, l *testLedger) {
		before, _ := l.Epoch()
		first, second := l.begin(ledgerClaim(ledgerSales)), l.begin(ledgerClaim(ledgerSales))
		after, _ := l.Epoch()
		harness.Equal(t, before != after, true)
		harness.Equal(t, []string{l.standing(ledgerSales), l.standing(ledgerCRM)}, []string{"free", ledgerConflict})
		harness.Check(t, first.Rollback())
		l.refuses(ledgerClaim(ledgerCRM), routing.ErrTableRouteConflict)
		harness.Equal(t, l.resolve(ledgerSales, ledgerHolding()), false)
		harness.Check(t, second.Rollback())
		l.restart()
		l.commit(ledgerClaim(ledgerCRM))
		l.refuses(ledgerRelease(ledgerSales), routing.ErrTableRouteConflict)
	},
	"a change is all or nothing": func(t *testing.T, l *testLedger) {
		l.refuses(ledgerClaim(ledgerEntry("a.b", "a.b"), ledgerSales, ledgerCRM), routing.ErrTableRouteConflict)
		_, held := l.Owner(routing.KindTable, routing.Name{Schema: "a", Table: "b"})
		harness.Equal(t, held, false)
	},
	"routines compare without case and tables with": func(_ *testing.T, l *testLedger) {
		lower, upper := ledgerEntry("sales.p", "archive.p"), ledgerEntry("crm.P", "archive.P")
		l.commit(ledgerClaim(lower, upper))
		lower.Kind, upper.Kind = routing.KindProcedure, routing.KindProcedure
		l.commit(ledgerClaim(lower))
		l.refuses(ledgerClaim(upper), routing.ErrTableRouteConflict)
	},
	"a drop does not undo a create that overtook it": func(t *testing.T, l *testLedger) {
		l.commit(ledgerClaim(ledgerSales))
		drop := l.begin(ledgerRelease(ledgerSales))
		l.commit(ledgerClaim(ledgerSales))
		harness.Check(t, drop.Commit())
		harness.Equal(t, l.standing(ledgerCRM), ledgerConflict)
	},
	"a claim is void only if the target says so": func(t *testing.T, l *testLedger) {
		key := routing.Entry{Kind: routing.KindForeignKey, Source: ledgerSales.Source, Target: ledgerSales.Target, Parent: "orders"}
		l.commit(ledgerClaim(ledgerSales, key))
		harness.Equal(t, l.resolve(ledgerSales, ledgerHolding(ledgerSales)), false)
		harness.Equal(t, l.resolve(ledgerSales, func(routing.Entry) (bool, error) { return false, routing.ErrHidden }), false)
		l.resolve(ledgerSales, func(routing.Entry) (bool, error) {
			l.commit(ledgerClaim(ledgerSales)) // created again just after the target said no
			return false, nil
		})
		harness.Equal(t, l.standing(ledgerSales), "owned")
		harness.Equal(t, l.resolve(ledgerSales, ledgerHolding()), true)
		harness.Equal(t, len(l.Entries()), 0)
	},
	"a schema is vacated only when unused, and its drop makes others wait": func(t *testing.T, l *testLedger) {
		l.commit(routing.Change{Claim: []routing.Entry{ledgerSales}, PutSchema: &routing.SchemaRecord{Source: "sales", Targets: []string{"archive"}}})
		drop := routing.Change{Release: []routing.Entry{ledgerSales}, DropSchema: "sales", Vacate: []string{"archive"}}
		l.refuses(routing.Change{Release: drop.Release, Vacate: drop.Vacate}, routing.ErrSchemaInUse)
		l.refuses(routing.Change{DropSchema: "sales", Vacate: drop.Vacate}, routing.ErrSchemaInUse)
		other := ledgerClaim(ledgerEntry("crm.t", "archive.t"))
		creating := l.begin(other)
		l.refuses(drop, routing.ErrSchemaInUse)
		harness.Check(t, creating.Rollback())

		dropping := l.begin(drop)
		var ended atomic.Bool
		time.AfterFunc(100*time.Millisecond, func() { ended.Store(true); _ = dropping.Commit() })
		l.commit(other)
		harness.Equal(t, ended.Load(), true)
	},
	"a crash keeps both names of a rename": func(t *testing.T, l *testLedger) {
		old := ledgerEntry("sales.old", "archive.old")
		l.commit(ledgerClaim(old))
		l.begin(routing.Change{Release: []routing.Entry{old}, Claim: []routing.Entry{ledgerSales}})
		l.restart()
		harness.Equal(t, l.Entries(), []routing.Entry{old, ledgerSales})
		harness.Equal(t, l.resolve(ledgerSales, ledgerHolding(old)), true)
		l.commit(ledgerClaim(ledgerCRM))
	},
	"a handover that happened":       func(t *testing.T, l *testLedger) { ledgerCrashInHandover(t, l, true) },
	"a handover that did not happen": func(t *testing.T, l *testLedger) { ledgerCrashInHandover(t, l, false) },
	"a handover without a trace needs the operator": func(t *testing.T, l *testLedger) {
		items := ledgerEntry("sales.items", "archive.items")
		l.commit(ledgerClaim(ledgerSales, items))
		l.begin(routing.Change{Release: l.Entries(), Claim: []routing.Entry{ledgerCRM, ledgerEntry("crm.items", "archive.items")}}).Abandon()
		harness.Equal(t, l.resolve(ledgerSales, ledgerHolding(ledgerSales, items)), false)
		_, err := l.Check(routing.KindTable, items.Source, items.Target)
		harness.Contains(t, fmt.Sprint(err), "check --adopt")
		disowned, err := l.Settle(ledgerHolding(ledgerSales, items))
		harness.Check(t, err)
		harness.Equal(t, disowned, []routing.Name{items.Target, ledgerSales.Target})
		harness.Equal(t, l.standing(ledgerCRM), "free")
	},
	"a large change": func(t *testing.T, l *testLedger) {
		var change routing.Change
		for i := range 8000 {
			change.Claim = append(change.Claim, ledgerEntry(fmt.Sprint("sales.t", i), fmt.Sprint("archive.t", i)))
		}
		l.commit(change)
		l.restart()
		harness.Equal(t, len(l.Entries()), 8000)
	},
}

// ledgerCrashInHandover crashes in RENAME TABLE sales.orders TO sales.old, crm.fresh TO crm.orders.
func ledgerCrashInHandover(t *testing.T, l *testLedger, happened bool) {
	before := []routing.Entry{ledgerEntry("crm.fresh", "archive.fresh"), ledgerSales}
	after := []routing.Entry{ledgerEntry("sales.old", "archive.old"), ledgerCRM}
	l.commit(ledgerClaim(before...))
	l.begin(routing.Change{Release: before, Claim: after, Exists: ledgerHolding(before...)})
	harness.Equal(t, []string{l.standing(ledgerSales), l.standing(ledgerCRM)}, []string{ledgerConflict, ledgerConflict})
	l.restart()
	l.restart()
	for _, e := range append(before, after...) {
		harness.Equal(t, l.standing(e), ledgerConflict)
	}
	truth := map[bool][]routing.Entry{true: after, false: before}[happened]
	harness.Equal(t, l.resolve(ledgerSales, ledgerHolding(truth...)), true)
	harness.Equal(t, l.Entries(), truth)
}

func TestLedgerStores(t *testing.T) {
	t.Parallel()
	suite := func(t *testing.T, options func(i int) routing.LedgerOptions) {
		var running sync.WaitGroup
		i := 0
		for name, test := range ledgerSuite {
			own := options(i)
			running.Go(func() { t.Run(name, func(t *testing.T) { test(t, openTestLedger(t, own)) }) })
			i++
		}
		running.Wait()
	}
	t.Run("embedded", func(t *testing.T) {
		suite(t, func(int) routing.LedgerOptions { return routing.LedgerOptions{Dir: harness.Dir(t)} })
	})
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		suite(t, func(i int) routing.LedgerOptions {
			return routing.LedgerOptions{URL: fmt.Sprint(server.URL(), "/ledger", i), Lease: time.Minute}
		})
	})
}

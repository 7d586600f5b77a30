package routing_test

import (
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tableroute/tableroute/routing"
)

// scriptedTarget is a target with no tables, whose process list hides other connections' statements.
type scriptedTarget struct {
	began         time.Time // of a statement that names every table, or zero
	looks         int
	id            uint64
	inTransaction bool
	left, busy    atomic.Bool
}

func (s *scriptedTarget) KnownID() uint64                        { return s.id }
func (s *scriptedTarget) ConnectionID() (uint64, error)          { return s.id, nil }
func (s *scriptedTarget) InTransaction() bool                    { return s.inTransaction }
func (s *scriptedTarget) ClientLeft() bool                       { return s.left.Load() }
func (*scriptedTarget) Exists(routing.Entry) (bool, error)       { return false, nil }
func (*scriptedTarget) Fingerprint(routing.Name) (string, error) { return "", nil }

func (s *scriptedTarget) Activity(uint64) (routing.Activity, error) {
	if s.busy.Load() {
		return routing.Busy, nil
	}
	return routing.Closed, nil
}

type uses []routing.Use

func (u uses) Uses() iter.Seq[routing.Use] { return slices.Values(u) }

func (s *scriptedTarget) Running(_ []routing.Name, age time.Duration) ([]uint64, error) {
	s.looks++
	if s.began.IsZero() || time.Since(s.began) < age {
		return nil, nil
	}
	return []uint64{7}, nil
}

func reserve(ledger *routing.Ledger, target *scriptedTarget, change routing.Change) (*routing.Pending, error) {
	return ledger.Reserve(routing.NewConnection(target), func() (*routing.Change, error) { return &change, nil })
}

func readingSales(ledger *routing.Ledger) *routing.Connection {
	reader := routing.NewConnection(&scriptedTarget{id: 7})
	reader.Announce(ledger, uses{{Source: name("sales.t"), Target: name("r.t")}})
	return reader
}

func TestAWaitForAStatementIsBoundedAndEndsWithItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, leaving := routing.NewLedger(), &scriptedTarget{id: 1}
		reader := readingSales(ledger)
		time.AfterFunc(time.Second, func() { leaving.left.Store(true) })
		for _, c := range []struct {
			target *scriptedTarget
			waits  time.Duration
		}{
			{leaving, time.Second},
			{&scriptedTarget{id: 2, inTransaction: true}, 2 * time.Second},
			{&scriptedTarget{id: 3}, 30 * time.Second},
		} {
			began := time.Now()
			_, err := reserve(ledger, c.target, claim(table("crm.t", "r.t")))
			wantError(t, err, routing.ErrLedgerBusy, "still running")
			equal(t, time.Since(began).Round(time.Second), c.waits)
		}
		_, held := ledger.Owner(routing.KindTable, name("r.t"))
		equal(t, held, false)

		time.AfterFunc(time.Second, reader.Finish)
		_, err := reserve(ledger, &scriptedTarget{id: 4}, claim(table("crm.t", "r.t")))
		must(t, err)
	})
}

func TestALostReadHoldsItsNameUntilItsConnectionIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, target := routing.NewLedger(), &scriptedTarget{id: 1}
		readingSales(ledger).Abandon()
		target.busy.Store(true)
		_, err := reserve(ledger, target, claim(table("crm.t", "r.t")))
		wantError(t, err, routing.ErrLedgerBusy, "KILL 7")
		target.busy.Store(false)
		_, err = reserve(ledger, target, claim(table("crm.t", "r.t")))
		must(t, err)
	})
}

// A dead proxy may have routed sales.t to r.t, although the present rules send nothing but crm there.
func TestAStatementFromBeforeTheRulesHoldsANameThatHasNoRival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := &scriptedTarget{id: 1, began: time.Now()}
		time.Sleep(time.Minute)
		ledger := routing.NewLedger().For(routerOf(t, "crm.*=r.crm_{table}", "r.*=elsewhere"))
		time.Sleep(time.Minute)
		_, err := reserve(ledger, target, claim(table("crm.t", "r.crm_t")))
		wantError(t, err, routing.ErrLedgerBusy, "KILL 7")

		target.began, target.looks = time.Now(), 0
		client := routing.NewConnection(target)
		for _, name := range []string{"t", "u"} {
			change := claim(table("crm."+name, "r.crm_"+name))
			_, err = ledger.Reserve(client, func() (*routing.Change, error) { return &change, nil })
			must(t, err)
		}
		equal(t, target.looks, 1)
	})
}

func TestAChangeAtOddsWithItselfIsRefused(t *testing.T) {
	_, err := reserve(routing.NewLedger(), &scriptedTarget{id: 1}, claim(table("sales.t", "r.t"), table("crm.t", "r.t")))
	wantError(t, err, routing.ErrTableRouteConflict, "crm.t and sales.t")
}

func TestAnAbandonedHandoverThatLacksATableIsInDoubtOnlyIfItIsConditional(t *testing.T) {
	for _, conditional := range []bool{false, true} {
		ledger := routing.NewLedger()
		pending, err := reserve(ledger, &scriptedTarget{id: 1}, routing.Change{
			Release:     []routing.Entry{table("sales.t", "r.t"), table("crm.fresh", "r.fresh")},
			Claim:       []routing.Entry{table("sales.old", "r.old"), table("crm.t", "r.t")},
			Conditional: conditional,
		})
		must(t, err)
		pending.Abandon()
		_, err = reserve(ledger, &scriptedTarget{id: 2}, claim(table("crm.t", "r.t")))
		if conditional {
			wantError(t, err, routing.ErrTableRouteConflict, "in doubt")
		} else {
			must(t, err)
		}
	}
}

func TestASourceGetsNoSecondTableUnderAnotherProxysRules(t *testing.T) {
	ledger := routing.NewLedger()
	_, err := ledger.Begin(claim(table("sales.t", "new.t"))) // in flight
	must(t, err)
	_, err = reserve(ledger, &scriptedTarget{id: 1}, claim(table("sales.t", "old.t")))
	wantError(t, err, routing.ErrTableRouteConflict, "give every proxy the same rules")
}

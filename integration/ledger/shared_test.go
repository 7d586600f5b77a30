package ledger

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/routing"
)

const ledgerUnavailable = string(routing.ErrLedgerUnavailable)

// ledgerPair opens two views of one shared ledger. The second has a short lease and a link that can be cut.
func ledgerPair(t *testing.T) (steady, flaky *testLedger, link *harness.Cutter, server *harness.Server) {
	server = harness.Shared(t, harness.MySQL)
	link = harness.NewCutter(t, server.Endpoint)
	steady = openTestLedger(t, routing.LedgerOptions{URL: server.URL(), Lease: time.Minute})
	return steady, openTestLedger(t, routing.LedgerOptions{URL: link.URL() + "?tls=disabled", Lease: 3 * time.Second}), link, server
}

func ledgerPartition(link *harness.Cutter) {
	link.Refuse(true)
	link.Cut()
}

func TestSharedLedgerHandsOverOnlyWhatNoProxyBelievesIn(t *testing.T) {
	t.Parallel()
	a, b, link, _ := ledgerPair(t)
	owner, heir := ledgerSales, ledgerCRM
	b.commit(ledgerClaim(owner))
	for round := range 6 {
		harness.Check(t, b.Refresh())
		harness.Equal(t, b.standing(owner), "owned")
		if round == 5 {
			ledgerPartition(link)
		}
		change := routing.Change{Release: []routing.Entry{owner}, Claim: []routing.Entry{heir}}
		if round%2 == 1 {
			a.commit(ledgerRelease(owner))
			change.Release = nil
		}
		pending := a.begin(change)
		if b.standing(owner) == "owned" {
			t.Fatalf("round %d: the other proxy would still write %s", round, owner.Source)
		}
		harness.Check(t, pending.Commit())
		owner, heir = heir, owner
	}
	harness.Equal(t, b.standing(owner), ledgerUnavailable)
	link.Refuse(false)
	harness.Eventually(t, "the proxy to catch up", func() bool { return b.standing(owner) == "owned" })
}

func TestSharedLedgerVoidsAClaimInFlightOnlyOnceItsProxyIsGone(t *testing.T) {
	t.Parallel()
	a, b, link, _ := ledgerPair(t)
	pending := b.begin(ledgerClaim(ledgerSales))
	a.refuses(ledgerClaim(ledgerCRM), routing.ErrTableRouteConflict)
	harness.Equal(t, a.resolve(ledgerSales, ledgerHolding()), false)

	ledgerPartition(link)
	harness.Eventually(t, "the lease to run out", func() bool { return a.resolve(ledgerSales, ledgerHolding()) })
	a.commit(ledgerClaim(ledgerCRM))

	link.Refuse(false)
	harness.Equal(t, errors.Is(pending.Commit(), routing.ErrTableRouteConflict), true)
	harness.Equal(t, b.Entries(), []routing.Entry{ledgerCRM})
}

func TestSharedLedgerOutage(t *testing.T) {
	t.Parallel()
	a, b, link, _ := ledgerPair(t)
	lost := link.LoseReply("COMMIT")
	pending := b.begin(ledgerClaim(ledgerSales))
	harness.Await(t, "the cut", lost)

	ledgerPartition(link)
	b.refuses(ledgerClaim(ledgerEntry("sales.t", "archive.t")), routing.ErrLedgerUnavailable)
	harness.Equal(t, errors.Is(pending.Commit(), routing.ErrLedgerUnavailable), true)
	link.Refuse(false)
	harness.Eventually(t, "the commit to be made good", func() bool { return a.standing(ledgerSales) == "owned" })
	a.commit(ledgerRelease(ledgerSales))
	a.commit(ledgerClaim(ledgerCRM))
}

func TestSharedLedgerForgetsOldDeletions(t *testing.T) {
	t.Parallel()
	a, b, link, server := ledgerPair(t)
	b.commit(ledgerClaim(ledgerSales))
	ledgerPartition(link)
	a.commit(ledgerRelease(ledgerSales))
	kept := ledgerEntry("sales.kept", "archive.kept")
	for range 500 {
		a.commit(ledgerClaim(kept))
	}
	harness.Eventually(t, "deleted records to go", func() bool {
		return server.Value(t, "SELECT COUNT(*) FROM tableroute.ledger_records") == "1"
	})
	link.Refuse(false)
	harness.Check(t, b.Refresh())
	harness.Equal(t, b.Entries(), []routing.Entry{kept})
}

func TestSharedLedgerThatWentBackIsNotTrustedAgain(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	options := routing.LedgerOptions{URL: server.URL(), Lease: 3 * time.Second}
	old := openTestLedger(t, options)
	old.commit(ledgerClaim(ledgerSales))
	server.Exec(t, "DELETE FROM tableroute.ledger_records", "UPDATE tableroute.ledger_head SET version = 1")
	harness.Contains(t, fmt.Sprint(old.Refresh()), "went back to an earlier state")

	fresh := openTestLedger(t, options)
	fresh.commit(ledgerClaim(ledgerEntry("crm.t", "archive.t")))
	fresh.commit(ledgerClaim(ledgerCRM))
	harness.Contains(t, fmt.Sprint(old.Refresh()), "went back to an earlier state")
	harness.Eventually(t, "the lease to run out", func() bool { return old.standing(ledgerSales) == ledgerUnavailable })
}

func TestSharedLedgerThatCannotBeTrustedIsLeftAlone(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	content := func(schema string) [][]string {
		return server.Rows(t, fmt.Sprintf("CHECKSUM TABLE %[1]s.ledger_head, %[1]s.ledger_records, %[1]s.ledger_leases", schema))
	}
	for i, c := range [][2]string{
		{"UPDATE %s.ledger_head SET format = 3", "comes from a newer tableroute"},
		{"DELETE FROM %s.ledger_head", "it is corrupt"},
		{"UPDATE %s.ledger_records SET value = 'x'", "it is corrupt"},
		{"DROP TABLE %s.ledger_records", "ledger_records' doesn't exist"},
	} {
		schema := fmt.Sprint("ledger", i)
		l := openTestLedger(t, routing.LedgerOptions{URL: server.URL() + "/" + schema})
		l.commit(ledgerClaim(ledgerSales))
		harness.Check(t, l.Close())
		server.Exec(t, fmt.Sprintf(c[0], schema))
		before := content(schema)
		_, err := routing.OpenLedger(t.Context(), l.options)
		harness.Contains(t, fmt.Sprint(err), ledgerUnavailable, c[1])
		harness.Equal(t, content(schema), before)
	}

	server.Exec(t, "CREATE USER keeper IDENTIFIED BY 'p'")
	options := routing.LedgerOptions{URL: server.As("keeper", "p").URL()}
	_, err := routing.OpenLedger(t.Context(), options)
	harness.Contains(t, fmt.Sprint(err), "grant CREATE, SELECT, INSERT, UPDATE and DELETE on `tableroute`.*")
	server.Exec(t, "GRANT CREATE, SELECT, INSERT, UPDATE, DELETE ON tableroute.* TO keeper")
	openTestLedger(t, options).commit(ledgerClaim(ledgerSales))
}

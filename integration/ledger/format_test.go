package ledger

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/routing"
)

// The files format1.* in testdata were written by the first release, under ledgerRules.
// It was killed during RENAME TABLE sales.t TO sales.old, crm.fresh TO crm.t.

func TestAnEmbeddedLedgerOfFormat1Opens(t *testing.T) {
	t.Parallel()
	packed, err := os.Open("testdata/format1.db.gz")
	harness.Check(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	harness.Check(t, err)
	content, err := io.ReadAll(unpacked)
	harness.Check(t, err)
	dir := harness.Dir(t)
	harness.Check(t, os.WriteFile(filepath.Join(dir, "ledger.db"), content, 0o600))

	l := openTestLedger(t, routing.LedgerOptions{Dir: dir})
	wantFormat1Content(t, l)
	addOrigin(t, l)
}

func TestASharedLedgerOfFormat1Opens(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	dump, err := os.ReadFile("testdata/format1.sql")
	harness.Check(t, err)
	server.Client(t, "mysql").Input(string(dump) + "DELETE FROM ledger_leases;").Output()
	const format = "SELECT format FROM tableroute.ledger_head"

	l := openTestLedger(t, routing.LedgerOptions{URL: server.URL()})
	wantFormat1Content(t, l)
	harness.Equal(t, server.Value(t, format), "1") // so that older proxies can run beside this one
	addOrigin(t, l)
	harness.Equal(t, server.Value(t, format), "2") // which they refuse
}

func wantFormat1Content(t *testing.T, l *testLedger) {
	t.Helper()
	var entries []string
	for _, e := range l.Entries() {
		details := strings.TrimSpace(e.Parent + " " + e.Body)
		entries = append(entries, fmt.Sprintf("%s %s %s %q %s", e.Kind, e.Source, e.Target, e.Origin, details))
	}
	harness.Equal(t, entries, []string{
		`table crm.fresh archive.fresh "" `, `table sales.items archive.items "" `,
		`table sales.orders archive.orders "" `,
		`table sales.t archive.t "" `, `table sales.v archive.v "" `,
		`trigger sales.tr archive.tr "" orders sales.tr BEFORE INSERT ON sales.orders FOR EACH ROW DO 1`,
		`procedure sales.p archive.p "" DELETE FROM sales.items`, `foreign key sales.fk archive.fk "" items`,
	})
	sales, _ := l.Schema("sales")
	harness.Equal(t, sales.Charset, "latin1")
	harness.Equal(t, l.Users("archive"), []string{"crm", "sales"})
	harness.Equal(t, len(l.Referrers(routing.Reference{Source: ledgerCRM.Source, Target: ledgerCRM.Target})), 3)

	before, after := ledgerEntry("sales.t", "archive.t"), ledgerEntry("crm.t", "archive.t")
	harness.Equal(t, []string{l.standing(before), l.standing(after)}, []string{ledgerConflict, ledgerConflict})
	harness.Equal(t, l.resolve(before, ledgerHolding(after, ledgerEntry("sales.old", "archive.old"))), true)
	harness.Equal(t, l.standing(after), "owned")
}

// addOrigin has a named origin join a ledger, whose old entries are not its own.
func addOrigin(t *testing.T, l *testLedger) {
	t.Helper()
	router, err := routing.New(routing.Config{Origin: "eu"})
	harness.Check(t, err)
	eu := func() *testLedger { return &testLedger{l.For(router), t, l.options} }
	own := ledgerEntry("sales.orders", "eu.orders")
	eu().refuses(ledgerClaim(ledgerSales), routing.ErrTableRouteConflict)
	eu().commit(routing.Change{Claim: []routing.Entry{own}, PutSchema: &routing.SchemaRecord{Source: "sales"}})
	l.restart()
	harness.Equal(t, []string{l.standing(ledgerSales), l.standing(own)}, []string{"owned", ledgerConflict})
	harness.Equal(t, []string{eu().standing(ledgerSales), eu().standing(own)}, []string{ledgerConflict, "owned"})
	harness.Equal(t, []int{len(l.Schemas()), len(eu().Schemas())}, []int{2, 1})
}

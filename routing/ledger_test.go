package routing_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"go.etcd.io/bbolt"

	"github.com/tableroute/tableroute/routing"
)

// What both durable stores must do is tested beside the real servers, in integration/ledger_store_test.go.

func table(source, target string) routing.Entry {
	return routing.Entry{Source: name(source), Target: name(target)}
}

func open(t testing.TB, dir string) *routing.Ledger {
	t.Helper()
	ledger, err := routing.OpenLedger(t.Context(), routing.LedgerOptions{Dir: dir})
	must(t, err)
	t.Cleanup(func() { must(t, ledger.Close()) })
	return ledger
}

func commit(t failer, ledger *routing.Ledger, change routing.Change) {
	t.Helper()
	pending, err := ledger.Begin(change)
	must(t, err)
	must(t, pending.Commit())
}

func manyTables(count int) (change routing.Change) {
	for i := range count {
		change.Claim = append(change.Claim, table(fmt.Sprintf("s%d.table_%d", i%100, i), fmt.Sprintf("archive.s%d_table_%d", i%100, i)))
	}
	return change
}

func ledgerFile(t testing.TB, tables int) (dir, path string) {
	dir = filepath.Join(t.TempDir(), "state")
	ledger := open(t, dir)
	for batch := range slices.Chunk(manyTables(tables).Claim, 5000) {
		commit(t, ledger, routing.Change{Claim: batch})
	}
	must(t, ledger.Close())
	return dir, filepath.Join(dir, "ledger.db")
}

func TestEmbeddedLedgerIsPrivateAndLocked(t *testing.T) {
	dir, path := ledgerFile(t, 1)
	for path, want := range map[string]os.FileMode{dir: 0o700, path: 0o600} {
		info, err := os.Stat(path)
		must(t, err)
		equal(t, info.Mode().Perm(), want)
	}
	open(t, dir)
	_, err := routing.OpenLedger(t.Context(), routing.LedgerOptions{Dir: dir})
	wantError(t, err, routing.ErrLedgerUnavailable, "a running tableroute holds it")
}

// openAltered opens a ledger with the given content, and checks that a refusal leaves it as it was.
func openAltered(t *testing.T, content []byte) ([]routing.Entry, error) {
	dir := t.TempDir()
	path := filepath.Join(dir, "ledger.db")
	must(t, os.WriteFile(path, content, 0o600))
	ledger, refusal := routing.OpenLedger(t.Context(), routing.LedgerOptions{Dir: dir})
	if refusal == nil {
		return ledger.Entries(), ledger.Close()
	}
	after, err := os.ReadFile(path)
	must(t, err)
	equal(t, bytes.Equal(after, content), true)
	return nil, refusal
}

func TestDamagedLedgerIsRefusedAndLeftAlone(t *testing.T) {
	_, path := ledgerFile(t, 300)
	good, err := os.ReadFile(path)
	must(t, err)
	page := os.Getpagesize()
	for _, content := range [][]byte{
		{}, []byte("not a ledger"), bytes.Repeat([]byte("x"), len(good)), good[:3*page],
		bytes.ReplaceAll(good, []byte(`"table_7"`), []byte(`"table_8"`)),
	} {
		_, err := openAltered(t, content)
		wantError(t, err, routing.ErrLedgerUnavailable, "it is corrupt")
	}

	// Any other damage is either noticed or harmless.
	want, err := openAltered(t, good)
	must(t, err)
	random := rand.New(rand.NewPCG(1, 1))
	for start := 2 * page; start < len(good); start += page {
		content := bytes.Clone(good)
		for i := range 64 {
			content[start+random.IntN(2)*16+i] = byte(random.Uint32())
		}
		if got, err := openAltered(t, content); err != nil {
			wantError(t, err, routing.ErrLedgerUnavailable, "it is corrupt")
		} else {
			equal(t, got, want)
		}
	}
}

func TestNewerLedgerIsRefusedAndLeftAlone(t *testing.T) {
	_, path := ledgerFile(t, 1)
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("head")).Put([]byte("format"), []byte{3}) }))
	must(t, db.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	_, err = openAltered(t, content)
	wantError(t, err, routing.ErrLedgerUnavailable, "format 3 and comes from a newer tableroute")
}

// A ledger that a released version wrote must open for ever.
func TestStoredFormat(t *testing.T) {
	dir := t.TempDir()
	ledger := open(t, dir)
	commit(t, ledger, routing.Change{
		Claim:     []routing.Entry{{Kind: routing.KindTrigger, Source: name("s.a"), Target: name("r.b"), Parent: "t", Body: "\xe9", RoutedBody: "x"}},
		PutSchema: &routing.SchemaRecord{Source: "s", Targets: []string{"r"}, Charset: "latin1", Collation: "latin1_bin"},
	})
	_, err := ledger.Begin(routing.Change{Release: []routing.Entry{{Source: name("s.v"), Target: name("r.v"), View: true}}, DropSchema: "s"})
	must(t, err)
	content, err := os.ReadFile(filepath.Join(dir, "ledger.db"))
	must(t, err)
	for _, record := range []string{
		`{"entry":{"kind":1,"target":["r","b"],"source":["s","a"],"parent":"t","body":"6Q==","routed_body":"eA=="}}`,
		`{"schema":{"source":"s","targets":["r"],"charset":"latin1","collation":"latin1_bin"}}`,
		`","release":[{"target":["r","v"],"source":["s","v"],"view":true}],"drop_schema":"s"}}`,
	} {
		if !bytes.Contains(content, []byte(record)) {
			t.Errorf("the file lacks %s", record)
		}
	}
}

// crash returns a folder with what a kill would leave of a ledger that is open in dir.
func crash(t *testing.T, dir string) string {
	left := t.TempDir()
	must(t, os.CopyFS(left, os.DirFS(dir)))
	return left
}

func TestJournalDecidesWhatWasPending(t *testing.T) {
	dir := t.TempDir()
	old, renamed := table("s.a", "r.a"), table("s.b", "r.b")
	ledger := open(t, dir)
	commit(t, ledger, routing.Change{Claim: []routing.Entry{old}})
	_, err := ledger.Begin(routing.Change{Release: []routing.Entry{old}, Claim: []routing.Entry{renamed}})
	must(t, err)
	for happened, want := range map[bool]routing.Entry{true: renamed, false: old} {
		after, err := routing.OpenLedger(t.Context(), routing.LedgerOptions{Dir: crash(t, dir), Happened: func() bool { return happened }})
		must(t, err)
		equal(t, after.Entries(), []routing.Entry{want})
		must(t, after.Close())
	}
}

// world is a ledger beside a model of the target, in which schemas a and b both route to r.
type world struct {
	*testing.T
	random *rand.Rand
	dir    string
	ledger *routing.Ledger
	truth  map[routing.Name]routing.Name // the source of each table at the target
}

func (w *world) exists(e routing.Entry) (bool, error) {
	_, found := w.truth[e.Target]
	return found, nil
}

func (w *world) anyTable() routing.Entry {
	t := fmt.Sprint(".t", w.random.IntN(4))
	return table(string(rune('a'+w.random.IntN(2)))+t, "r"+t)
}

// resolving repeats try, as the rewriter does, while its conflicts turn out to be void.
func (w *world) resolving(try func() error) error {
	for {
		err := try()
		conflict, ok := errors.AsType[*routing.ConflictError](err)
		if !ok {
			must(w, err)
			return nil
		}
		changed, failure := w.ledger.Resolve(conflict.Holder, w.exists)
		if must(w, failure); !changed {
			return err
		}
	}
}

// statement returns a CREATE, a DROP, a RENAME, or a RENAME that hands a target to the other schema.
func (w *world) statement() routing.Change {
	x, y, z := w.anyTable(), w.anyTable(), w.anyTable()
	heir := routing.Entry{Source: routing.Name{Schema: "b", Table: x.Source.Table}, Target: x.Target}
	switch distinct := x.Target != y.Target && y.Target != z.Target && x.Target != z.Target; {
	case distinct && x != heir:
		return routing.Change{Release: []routing.Entry{x, z}, Claim: []routing.Entry{y, heir}}
	case distinct:
		return routing.Change{Release: []routing.Entry{x}, Claim: []routing.Entry{y}}
	case w.random.IntN(2) == 0:
		return routing.Change{Release: []routing.Entry{x}}
	}
	return routing.Change{Claim: []routing.Entry{x}}
}

// execute is the target, which knows no sources and applies all of a statement or none.
func (w *world) execute(change routing.Change) bool {
	after := maps.Clone(w.truth)
	for _, e := range change.Release {
		source, found := after[e.Target]
		if !found {
			return false
		}
		equal(w, source, e.Source)
		delete(after, e.Target)
	}
	for _, e := range change.Claim {
		if _, taken := after[e.Target]; taken {
			return false
		}
		after[e.Target] = e.Source
	}
	w.truth = after
	return true
}

func (w *world) step() {
	change := w.statement()
	change.Exists = w.exists
	var pending *routing.Pending
	if w.resolving(func() (err error) { pending, err = w.ledger.Begin(change); return err }) != nil {
		return
	}
	switch fate := w.random.IntN(8); {
	case fate == 0: // killed before sending
		w.restart()
	case fate == 1:
		w.execute(change)
		w.restart()
	case fate == 2:
		w.execute(change)
		pending.Abandon()
	case w.execute(change):
		must(w, pending.Commit())
	default:
		must(w, pending.Rollback())
	}
	if w.random.IntN(8) == 0 {
		w.restart()
	}
}

func (w *world) restart() {
	w.dir = crash(w.T, w.dir)
	w.ledger = open(w.T, w.dir)
}

// probe checks that a source may use a target exactly if no other source's table is there.
func (w *world) probe(e routing.Entry) {
	err := w.resolving(func() error { _, err := w.ledger.Check(e.Kind, e.Source, e.Target); return err })
	if source, found := w.truth[e.Target]; (err != nil) != (found && source != e.Source) {
		w.Fatalf("%s at %s: %v, while the target holds %v", e.Source, e.Target, err, w.truth)
	}
}

func TestCrashesLeaveNoWrongOwnerAndNoBlockedName(t *testing.T) {
	for seed := range uint64(5) {
		synctest.Test(t, func(t *testing.T) { // The waits for statements that were cut off take no real time.
			w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), truth: map[routing.Name]routing.Name{}}
			w.ledger = open(t, w.dir)
			for range 400 {
				if w.step(); w.random.IntN(3) == 0 {
					w.probe(w.anyTable())
				}
			}
		})
	}
}

func TestStatementThatOutlivesItsConnectionKeepsItsClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, orders := routing.NewLedger(), table("sales.orders", "archive.orders")
		pending, err := ledger.Begin(routing.Change{Claim: []routing.Entry{orders}})
		must(t, err)
		pending.Abandon()
		asked := 0
		changed, err := ledger.Resolve(orders, func(routing.Entry) (bool, error) { asked++; return asked > 1, nil })
		must(t, err)
		equal(t, changed, false)
	})
}

func TestWaitForADropIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger := routing.NewLedger()
		_, err := ledger.Begin(routing.Change{Vacate: []string{"archive"}})
		must(t, err)
		_, err = ledger.Begin(routing.Change{Claim: []routing.Entry{table("s.t", "archive.t")}})
		wantError(t, err, routing.ErrLedgerBusy, "still dropping archive")
	})
}

func TestValidate(t *testing.T) {
	ledger := routing.NewLedger()
	commit(t, ledger, routing.Change{Claim: []routing.Entry{table("sales.a`b", "archive.a`b"), table("crm.t", "crm.t")}})
	must(t, ledger.Validate(routerOf(t, "sales.*=archive", "hr.*=other")))
	wantError(t, ledger.Validate(routerOf(t, "sales.*=Archive")), routing.ErrOwnedTableWouldMove, "TO `Archive`.`a``b`")
	wantError(t, ledger.Validate(routerOf(t, "*.*=archive.{schema}_{table}")), routing.ErrOwnedTableWouldMove,
		"RENAME TABLE `archive`.`a``b` TO `archive`.`sales_a``b`, `crm`.`t` TO `archive`.`crm_t`")
	wantError(t, ledger.Validate(routerOf(t)), routing.ErrOwnedTableWouldMove, "TO `sales`.`a``b`")
}

func TestValidateFollowsProgramsAndLetterCase(t *testing.T) {
	orders, tidy := table("sales.orders", "archive.orders"), table("sales.Tidy", "archive.Tidy")
	orders.Folded, tidy.Folded, tidy.Kind = true, true, routing.KindEvent
	ledger := routing.NewLedger()
	commit(t, ledger, routing.Change{Claim: []routing.Entry{orders, tidy}})
	must(t, ledger.Validate(routerOf(t, "sales.*=Archive")))
	must(t, ledger.Validate(routerOf(t, "sales.orders=archive"))) // With no home, the ledger says where programs are.
	wantError(t, ledger.Validate(routerOf(t, "sales.orders=archive", "sales.*=b")), routing.ErrOwnedTableWouldMove, "proxy: DROP EVENT `archive`.`Tidy`")
	wantError(t, ledger.Validate(routerOf(t)), routing.ErrOwnedTableWouldMove, "DROP EVENT `archive`.`Tidy`; RENAME TABLE `archive`.`orders` TO")
}

func BenchmarkLedger(b *testing.B) {
	for _, tables := range []int{1, 100_000} {
		dir, _ := ledgerFile(b, tables)
		router, owned := routerOf(b, "*.*=archive.{schema}_{table}"), manyTables(1).Claim[0]
		b.Run(fmt.Sprintf("open/tables=%d", tables), func(b *testing.B) {
			for b.Loop() {
				ledger, err := routing.OpenLedger(b.Context(), routing.LedgerOptions{Dir: dir})
				must(b, err)
				must(b, errors.Join(ledger.Validate(router), ledger.Close()))
			}
		})
		ledger := open(b, dir)
		b.Run(fmt.Sprintf("check/tables=%d", tables), func(b *testing.B) {
			for b.Loop() {
				if ok, err := ledger.Check(routing.KindTable, owned.Source, owned.Target); !ok {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprintf("create/tables=%d", tables), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				commit(b, ledger, routing.Change{Claim: []routing.Entry{table(fmt.Sprint("new.t", i), fmt.Sprint("archive.new_t", i))}})
			}
		})
	}
}

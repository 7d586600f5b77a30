package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/rewrite/internal/rowevents"
	"github.com/tableroute/tableroute/routing"
)

var (
	flavors = []string{"mysql", "mariadb"}
	archive = routing.Config{Rules: []routing.Rule{{Matcher: []string{"sales.*", "crm.*"}, TargetSchema: "archive", TargetTable: "old_{table}"}}}
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func cutLog(log []byte) (events [][]byte) {
	for len(log) > 0 {
		e, rest, err := event.Cut(log)
		if err != nil {
			break
		}
		events, log = append(events, e.Bytes()), rest
	}
	return events
}

// logged returns the events of a log that a real server wrote, up to its closing Rotate.
func logged(flavor string) [][]byte {
	events := cutLog(must(os.ReadFile("../testdata/binlog/" + flavor + ".binlog"))[4:])
	return events[:len(events)-1]
}

func openJournal(t testing.TB, dir string) *Journal {
	journal := must(OpenJournal(t.Context(), dir))
	t.Cleanup(func() { _ = journal.Close() })
	return journal
}

func newStream(journal *Journal, config routing.Config) *Stream {
	return newStreamFrom(journal, config, "")
}

func newStreamFrom(journal *Journal, config routing.Config, version string) *Stream {
	rewriter := rewrite.New(must(routing.New(config)), rewrite.Options{Ledger: journal.Ledger()})
	return NewStream(Options{Rewriter: func() *rewrite.Rewriter { return rewriter }, Journal: journal, ServerVersion: version})
}

func translate(s *Stream, events ...[]byte) (out [][]byte, err error) {
	for _, raw := range events {
		translated, err := s.Translate(raw)
		if err != nil {
			return out, err
		}
		for _, e := range translated {
			out = append(out, slices.Clone(e))
		}
	}
	return out, nil
}

// made returns an event with a checksum.
func made(kind event.Type, end uint32, flags byte, body string) []byte {
	raw := append(make([]byte, 19), body...)
	raw[4], raw[17] = byte(kind), flags
	binary.LittleEndian.PutUint32(raw[9:], uint32(len(raw)+4))
	binary.LittleEndian.PutUint32(raw[13:], end)
	return binary.LittleEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
}

// history returns a MySQL log in which each step is a transaction: DDL, or "schema.table" for a row.
func history(steps ...string) [][]byte {
	log := [][]byte{logged("mysql")[0]}
	add := func(kind event.Type, body string) { log = append(log, made(kind, uint32(1000*len(log)), 0, body)) }
	query := func(sql string) { add(event.TypeQuery, string(make([]byte, 14))+sql) }
	for i, step := range steps {
		add(event.TypeGTID, "\x00sixteen-byte-uid"+string(binary.LittleEndian.AppendUint64(nil, uint64(i+1))))
		if strings.Contains(step, " ") {
			query(step)
			continue
		}
		schema, table, _ := strings.Cut(step, ".")
		query("BEGIN")
		add(event.TypeTableMap, string(make([]byte, 8))+string(rune(len(schema)))+schema+"\x00"+string(rune(len(table)))+table+"\x00")
		add(event.TypeWriteRows, string(make([]byte, 6))+"\x01\x00")
		add(event.TypeXID, "12345678")
	}
	return log
}

func sameEvents(t *testing.T, got, want [][]byte) {
	t.Helper()
	if !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("got\n%q\nwant\n%q", got, want)
	}
}

func TestWithoutRulesNothingChanges(t *testing.T) {
	for _, flavor := range flavors {
		log := slices.DeleteFunc(logged(flavor), func(raw []byte) bool { return event.Type(raw[4]) == event.TypeTransactionPayload })
		sameEvents(t, must(translate(newStream(openJournal(t, t.TempDir()), routing.Config{}), log...)), log)
	}
}

func TestAnotherParserSeesOnlyRoutedNames(t *testing.T) {
	for _, flavor := range flavors {
		log := logged(flavor)
		out := must(translate(newStream(openJournal(t, t.TempDir()), archive), log...))
		if len(out) != len(log) {
			t.Fatalf("%d events became %d", len(log), len(out))
		}
		parser := replication.NewBinlogParser()
		parser.SetFlavor(flavor)
		parser.SetVerifyChecksum(true)
		var text strings.Builder
		for _, raw := range out {
			must(parser.Parse(raw)).Event.Dump(&text)
		}
		if dump := text.String(); strings.Contains(dump, "sales") || !strings.Contains(dump, "Table: old_orders") {
			t.Errorf("%s:\n%s", flavor, dump)
		}
	}
}

var handover = []string{
	"CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE TABLE sales.t (n INT, CONSTRAINT c CHECK (n))", "sales.t",
	"CREATE TABLE crm.u (n INT, CONSTRAINT c CHECK (n))", "DROP DATABASE sales", "CREATE TABLE crm.t (n INT)", "crm.t",
	"ALTER TABLE crm.u DROP CHECK c", "RENAME TABLE crm.t TO crm.v", "crm.v",
}

func TestEventsComeOutTheSameAgain(t *testing.T) {
	log := history(handover...)
	want := must(translate(newStream(openJournal(t, t.TempDir()), archive), log...))
	for stop := range log {
		dir := t.TempDir()
		first := openJournal(t, dir)
		must(translate(newStream(first, archive), log[:stop+1]...))
		if err := first.Close(); err != nil {
			t.Fatal(err)
		}
		second := openJournal(t, dir)
		sameEvents(t, must(translate(newStream(second, archive), log...)), want)
		if owner, stale := second.Ledger().Owner(routing.KindTable, routing.Name{Schema: "archive", Table: "old_t"}); stale {
			t.Errorf("after a restart at event %d, the past left a claim: %+v", stop, owner)
		}
	}
}

func TestStreamsMayRace(t *testing.T) {
	log := history(handover...)
	want := must(translate(newStream(openJournal(t, t.TempDir()), archive), log...))
	journal := openJournal(t, t.TempDir())
	for range 4 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			sameEvents(t, must(translate(newStream(journal, archive), log...)), want)
		})
	}
}

func TestCrashWhileDDLChangesTheLedger(t *testing.T) {
	steps := []string{"CREATE DATABASE sales", "CREATE TABLE sales.t (n INT)", "DROP TABLE sales.t"}
	for _, recorded := range []bool{false, true} {
		dir := t.TempDir()
		journal := openJournal(t, dir)
		stream := newStream(journal, archive)
		must(translate(stream, history(steps[:2]...)...))
		if _, _, err := prepare(stream.sessions.live, statement{sql: []byte(steps[2])}); err != nil {
			t.Fatal(err)
		}
		if recorded {
			must(0, journal.add(entry{}))
		}
		copied := t.TempDir() // the files as kill -9 would leave them
		must(0, os.CopyFS(copied, os.DirFS(dir)))
		if _, owned := openJournal(t, copied).Ledger().Find(routing.KindTable, routing.Name{Schema: "sales", Table: "t"}); owned == recorded {
			t.Errorf("DROP TABLE recorded: %v, and the table is owned: %v", recorded, owned)
		}
	}
}

func TestConflictIsRefusedAlsoInThePast(t *testing.T) {
	log := history("CREATE TABLE sales.t (n INT)", "crm.t", "CREATE TABLE sales.u (n INT)")
	journal := openJournal(t, t.TempDir())
	refused := func() {
		t.Helper()
		out, err := translate(newStream(journal, archive), log...)
		if !errors.Is(err, routing.ErrTableRouteConflict) || len(out) != 3 { // nothing of the second transaction
			t.Fatalf("got %v after %d events", err, len(out))
		}
	}
	refused()
	must(translate(newStream(journal, archive), log[0], log[len(log)-2], log[len(log)-1])) // a replica skips it
	refused()
}

func TestNewFilterOverridesTheJournal(t *testing.T) {
	log := history("CREATE TABLE sales.t (n INT)", "DROP TABLE sales.t", "CREATE TABLE sales.u (n INT)")
	journal := openJournal(t, t.TempDir())
	must(translate(newStream(journal, archive), log...))
	keeping := archive
	keeping.EventFilters = []routing.EventFilter{{Matcher: []string{"*.*"}, IgnoreEvent: []string{"drop table"}}}
	if out := must(translate(newStream(journal, keeping), log...)); bytes.Contains(bytes.Join(out, nil), []byte("DROP")) {
		t.Errorf("got %q", out)
	}
}

func TestUnsafeEventsEndTheStream(t *testing.T) {
	format := logged("mysql")[0]
	damaged := history("sales.t")
	damaged[3][28]++
	for name, log := range map[string][][]byte{
		"unknown type":      {format, made(99, 200, 0, "sales")},
		"obsolete rows":     {format, made(20, 200, 0, "12345678")},
		"wrong checksum":    damaged,
		"no format":         history("sales.t")[1:],
		"short table map":   {format, made(event.TypeTableMap, 200, 0, "12345678\x40sales")},
		"payload of nought": {format, made(event.TypeTransactionPayload, 200, 0, "\x01\x01\x05\x00hello")},
	} {
		if _, err := translate(newStream(openJournal(t, t.TempDir()), archive), log...); !errors.Is(err, rowevents.ErrUnroutableEvent) {
			t.Errorf("%s: %v", name, err)
		}
	}
	ignorable := [][]byte{format, made(99, 200, 0x80, "")}
	sameEvents(t, must(translate(newStream(openJournal(t, t.TempDir()), archive), ignorable...)), ignorable)
}

func TestHeartbeatIsNeverBelowTheReplicasCount(t *testing.T) {
	rotate := made(event.TypeRotate, 0, 0x20, "\x04\x00\x00\x00\x00\x00\x00\x00binlog.000001")
	log := logged("mysql")
	end := binary.LittleEndian.Uint32(log[len(log)-1][13:])
	heartbeat := made(event.TypeHeartbeat, end, 0, "binlog.000001")
	beat := func(s *Stream) uint32 { return binary.LittleEndian.Uint32(must(translate(s, heartbeat))[0][13:]) }

	stream := newStream(openJournal(t, t.TempDir()), archive)
	must(translate(stream, rotate))
	count := 4 + len(bytes.Join(must(translate(stream, log...)), nil))
	if got := beat(stream); count <= int(end) || int(got) < count {
		t.Errorf("heartbeat at %d, replica at %d, source at %d", got, count, end)
	}
	stream.options.ByPosition = true
	if got := beat(stream); got != end {
		t.Errorf("a reader's heartbeat is at %d, want %d", got, end)
	}
	stream.options.ByPosition = false
	must(translate(stream, rotate))
	if got := beat(stream); got != end {
		t.Errorf("after a rotation the heartbeat is at %d, want %d", got, end)
	}
}

func TestPositionPassesFourGiB(t *testing.T) {
	stream := newStream(openJournal(t, t.TempDir()), archive)
	must(translate(stream, logged("mysql")[0], made(event.TypeXID, 1<<32-10, 0, "12345678"), made(event.TypeXID, 21, 0, "12345678")))
	if _, offset := stream.Position(); offset != 1<<32+21 {
		t.Errorf("got %d", offset)
	}
}

// FuzzStream checks that any run of events is translated into whole events, or refused by name.
func FuzzStream(f *testing.F) {
	for _, flavor := range flavors {
		for chunk := range slices.Chunk(logged(flavor)[1:], 6) {
			f.Add(bytes.Join(chunk, nil))
		}
	}
	filtered := archive
	filtered.EventFilters = []routing.EventFilter{{Matcher: []string{"*.audit"}, IgnoreEvent: []string{"insert", "all ddl"}}}
	journal, format := openJournal(f, f.TempDir()), logged("mysql")[0]
	f.Fuzz(func(t *testing.T, log []byte) {
		events := [][]byte{format}
		for _, raw := range cutLog(log) {
			events = append(events, made(event.Type(raw[4]), 0, raw[17], string(raw[19:max(19, len(raw)-4)])))
		}
		out, err := translate(newStream(journal, filtered), events...)
		if _, named := errors.AsType[routing.Cause](err); err != nil && !named {
			t.Fatalf("unnamed refusal: %v", err)
		}
		sameEvents(t, cutLog(bytes.Join(out, nil)), out)
	})
}

func BenchmarkRowTransaction(b *testing.B) {
	log := history("sales.orders")
	stream := newStream(openJournal(b, b.TempDir()), archive)
	must(translate(stream, log...))
	b.ReportAllocs()
	for b.Loop() {
		for _, raw := range log[1:] {
			must(stream.Translate(raw))
		}
	}
}

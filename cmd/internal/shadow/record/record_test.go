package record

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/spool"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func profileOf(sql string) *profile.Statement {
	session := rewrite.New(must(routing.New(routing.Config{})), rewrite.Options{}).NewSession("", nil)
	session.Assume(rewrite.Context{Schema: "db"})
	return must(session.Analyze([]byte(sql))).Profile
}

// recording is a recorder with scripted clients.
type recording struct {
	*Recorder
	set Set
	dir string
}

func startRecording(t *testing.T, limit int64) *recording {
	r := &recording{dir: t.TempDir()}
	r.Recorder = Start(Options{Spool: must(spool.OpenWriter(r.dir, 1<<20)), Limit: limit})
	r.set.Replace([]*Recorder{r.Recorder})
	return r
}

type scriptedClient struct {
	tap.Tap
	// variable is the target's answer to a question about one.
	variable []string
}

func (r *recording) connect() *scriptedClient {
	c := &scriptedClient{}
	c.Tap = r.set.Tap(tap.Connection{Ask: func(string) ([][]string, error) {
		if c.variable == nil {
			return nil, errors.New("no answer")
		}
		return [][]string{c.variable}, nil
	}})
	return c
}

func (c *scriptedClient) send(sql string) {
	c.Begin(append(wire.QueryPrefix(0), sql...))
	c.Statements([]profile.Piece{{Statement: profileOf(sql), Text: []byte(sql)}}, nil)
}

func (c *scriptedClient) answer(result tap.Result) {
	c.Result(result)
	c.End()
}

var inTransaction = tap.Result{Status: mysql.SERVER_STATUS_IN_TRANS}

func (c *scriptedClient) run(result tap.Result, statements ...string) {
	for _, sql := range statements {
		c.send(sql)
		c.answer(result)
	}
}

// units ends the recording, and describes what it holds.
func (r *recording) units(t *testing.T) (units []string) {
	r.Close()
	reader := must(spool.NewReader(r.dir, 0))
	defer reader.Close()
	var decoder Decoder
	var horizon Time
	for {
		data, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return units
		}
		switch entry := must(decoder.Decode(must(data, err))); entry.Kind {
		case KindMark:
			horizon = entry.At
		case KindFull:
			units = append(units, "full")
		case KindUnit:
			units = append(units, describe(entry.Unit))
			if u := entry.Unit; u.SelfCommitted && u.Wrote != 0 && u.Ended < horizon {
				t.Errorf("%s comes after a mark that promised it", describe(u))
			}
		}
	}
}

func describe(u *Unit) string {
	var parts []string
	for _, r := range u.Requests {
		switch {
		case r.Skipped != NotSkipped:
			parts = append(parts, "("+r.Skipped.String()+")")
		case r.Flags.Has(Unanswered):
			parts = append(parts, string(r.Command[1:])+"?")
		default:
			parts = append(parts, string(r.Command[1:]))
		}
	}
	if u.Aborted {
		parts = append(parts, "aborted")
	}
	return strings.Join(parts, "; ")
}

func wantUnits(t *testing.T, r *recording, want ...string) {
	t.Helper()
	if got := r.units(t); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestUnitsAreInTheOrderInWhichCommitsWereSent(t *testing.T) {
	r := startRecording(t, 1<<20)
	first, second := r.connect(), r.connect()
	second.run(inTransaction, "BEGIN")
	first.run(inTransaction, "BEGIN", "DELETE FROM a")
	first.send("COMMIT")
	second.run(inTransaction, "DELETE FROM b")
	second.run(tap.Result{}, "COMMIT")
	first.answer(tap.Result{})
	wantUnits(t, r, "BEGIN; DELETE FROM a; COMMIT", "BEGIN; DELETE FROM b; COMMIT")
	if held := r.held.Load(); held != 0 {
		t.Errorf("%d bytes are still counted", held)
	}
}

func TestHowTransactionsEnd(t *testing.T) {
	r := startRecording(t, 1<<20)
	c := r.connect()
	c.run(inTransaction, "BEGIN", "DELETE FROM a")
	c.run(tap.Result{}, "DROP TABLE b")
	c.run(inTransaction, "BEGIN", "DELETE FROM c")
	c.run(tap.Result{Error: &mysql.MyError{Code: mysql.ER_LOCK_DEADLOCK}}, "DELETE FROM d")
	c.run(inTransaction, "BEGIN", "DELETE FROM e")
	c.send("COMMIT")
	c.Close()
	wantUnits(t, r, "BEGIN; DELETE FROM a", "DROP TABLE b", "BEGIN; DELETE FROM c; (interrupted); aborted",
		"BEGIN; DELETE FROM e; COMMIT?; aborted")
}

func TestAFullRecorderKeepsAWholeStart(t *testing.T) {
	r := startRecording(t, 2000)
	large, small := r.connect(), r.connect()
	small.run(tap.Result{}, "DELETE FROM a")
	large.run(tap.Result{}, "DELETE FROM b WHERE v = '"+strings.Repeat("x", 2000)+"'")
	small.run(tap.Result{}, "DELETE FROM c")
	wantUnits(t, r, "DELETE FROM a", "full")
	if !errors.Is(r.Err(), ErrFull) {
		t.Errorf("it ended with %v", r.Err())
	}
}

func TestAComputedVariableIsAskedForOnce(t *testing.T) {
	for want, variable := range map[string][]string{
		"1.50":                               {"binary binary exact", "1.50"},
		"0.25e0":                             {"binary binary float", "0.25"},
		"NULL":                               {"binary binary null", ""},
		"_latin1 X'27e9' COLLATE latin1_bin": {"latin1 latin1_bin string", "'\xe9"},
	} {
		r := startRecording(t, 1<<20)
		c := r.connect()
		c.variable = variable
		const write = "INSERT INTO t VALUES (@V, @plain)"
		c.run(tap.Result{}, "SET @plain = 1", "SET @v = GET_LOCK('a', 0)", write, write)
		wantUnits(t, r, "SET @plain = 1", "(locking)", "SET @`v` = "+want+"; "+write, write)
	}
}

func digestOf(values ...string) Digest {
	var h Hasher
	h.Reset(false, true)
	h.StartRows([]byte{mysql.MYSQL_TYPE_VAR_STRING})
	for _, value := range values {
		h.Row(wire.AppendTextRow(nil, [][]byte{[]byte(value)}))
	}
	return h.Digest()
}

func TestDigests(t *testing.T) {
	for _, test := range []struct {
		a, b                []string
		sameRows, sameOrder bool
	}{
		{[]string{"a", "b"}, []string{"b", "a"}, true, false},
		{[]string{"a", "A "}, []string{"A ", "a"}, true, true},
		{[]string{"Strasse", "straße", "É", "e"}, []string{"straße", "Strasse", "e", "É"}, true, true},
		{[]string{"a", "a", "b"}, []string{"a", "b", "b"}, false, false},
		{[]string{"a long common start 1"}, []string{"a long common start 2"}, false, false},
	} {
		a, b := digestOf(test.a...), digestOf(test.b...)
		if a.Sum == b.Sum != test.sameRows || a.Columns[0].Order == b.Columns[0].Order != test.sameOrder {
			t.Errorf("%q and %q: %v and %v", test.a, test.b, a, b)
		}
	}
	// Captures hold these, so they may change only with the format's version.
	if got, want := fmt.Sprint(digestOf("a", "é")), "{2 7739548144983657530 [{1648418259 652888589}]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func fullEntry() Entry {
	return Entry{At: 1, Unit: &Unit{
		Client: Client{Opened: 2, Server: 3, ID: 4, Collation: 5, Capabilities: 6},
		Rules:  7, Began: 8, Wrote: 9, Ended: 10, Closing: Closing{RollBack, true, true, true},
		Requests: []Request{
			{Skipped: Locking},
			{Command: []byte("\x16DO ?"), Prepared: wire.PrepareOK{ID: 11, Parameters: 1}},
			{
				Statement: profileOf("INSERT INTO t (a, b) SELECT f(1), NOW() FROM u"),
				Command:   []byte("\x17\x0b\x00\x00\x00"), LongData: [][]byte{[]byte("\x18\x0b\x00\x00\x00\x00\x00x")},
				Upload: [][]byte{{1}, {2}}, Flags: Own, Sent: 12,
				Outcome: Outcome{13, 14, 15, 16, 17, true, Digest{18, 19, []ColumnDigest{{20, 21}}}},
			},
		},
	}}
}

func TestAnEntrySurvivesEncoding(t *testing.T) {
	want := fullEntry()
	if got, err := new(Decoder).Decode(want.Append(nil)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v: %v", got.Unit, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(fullEntry().Append(nil))
	f.Add(Entry{Kind: KindMark, At: 1}.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		entry, err := new(Decoder).Decode(data)
		if err != nil {
			return
		}
		again, err := new(Decoder).Decode(entry.Append(nil))
		if err != nil || !reflect.DeepEqual(again, entry) {
			t.Errorf("%+v became %+v: %v", entry.Unit, again.Unit, err)
		}
	})
}

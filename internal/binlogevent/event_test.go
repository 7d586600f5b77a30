package binlogevent

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// logged returns the events of a log that a real server wrote.
func logged(t testing.TB, flavor string) []Event {
	t.Helper()
	run := must(os.ReadFile("../../rewrite/testdata/binlog/" + flavor + ".binlog"))[4:]
	var events []Event
	for len(run) > 0 {
		e, rest, err := Cut(run)
		if err != nil {
			t.Fatal(err)
		}
		events, run = append(events, e), rest
	}
	return events
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[V any](t *testing.T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// eachEvent calls test with every logged event of a class, and with go-mysql's
// parser, which verifies checksums and has read the events before it.
func eachEvent(t *testing.T, class Class, test func(e Event, oracle func(Event) replication.Event)) {
	t.Helper()
	count := 0
	for _, flavor := range []string{"mysql", "mariadb"} {
		parser := replication.NewBinlogParser()
		parser.SetFlavor(flavor)
		parser.SetVerifyChecksum(true)
		var maps []Event
		oracle := func(e Event) replication.Event {
			for _, m := range maps { // the parser forgets them at the end of a statement
				must(parser.Parse(m.Bytes()))
			}
			return must(parser.Parse(e.Bytes())).Event
		}
		for _, e := range logged(t, flavor) {
			if e.Type() == TypeTableMap {
				maps = append(maps, e)
			}
			if e.Type().Class() == class {
				count++
				test(e, oracle)
			}
			oracle(e)
		}
	}
	if count == 0 {
		t.Fatalf("the logs have no event of class %d", class)
	}
}

func TestEveryLoggedTypeIsKnown(t *testing.T) {
	for _, e := range slices.Concat(logged(t, "mysql"), logged(t, "mariadb")) {
		if e.Type().Class() == ClassUnknown {
			t.Errorf("type %d is unknown", e.Type())
		}
	}
}

func TestEventsMadeFromAFormat(t *testing.T) {
	eachEvent(t, ClassFormat, func(e Event, parse func(Event) replication.Event) {
		format := must(e.Format())
		repeated, rotation := format.Repeated(), format.Rotation(Rotate{File: "binlog.000007", Position: 900})
		equal(t, parse(repeated).(*replication.FormatDescriptionEvent).CreateTimestamp, 0)
		equal(t, parse(rotation).(*replication.RotateEvent), &replication.RotateEvent{NextLogName: []byte("binlog.000007"), Position: 900})
		equal(t, []uint32{repeated.End(), rotation.End(), rotation.Timestamp()}, []uint32{0, 0, 0})
		equal(t, rotation.Artificial(), true)
	})
}

func TestFormat(t *testing.T) {
	eachEvent(t, ClassFormat, func(e Event, _ func(Event) replication.Event) {
		equal(t, must(e.Format()).Checksummed, true)
		other := e.Clone()
		other.raw[len(other.raw)-5] = checksumOff
		equal(t, must(other.Format()).Checksummed, false)
		other.raw[headerSize+56]++
		if _, err := other.Format(); !errors.Is(err, ErrMalformed) {
			t.Errorf("a longer header gave %v", err)
		}
		short := Event{raw: append(e.Clone().raw[:headerSize+57+int(TypeTableMap)], checksumCRC32)}
		if _, err := short.Format(); !errors.Is(err, ErrMalformed) {
			t.Errorf("no room for a checksum gave %v", err)
		}
	})
}

func TestRenamedTableMapKeepsItsColumns(t *testing.T) {
	eachEvent(t, ClassTableMap, func(e Event, oracle func(Event) replication.Event) {
		for _, name := range []string{"x", strings.Repeat("表", 64)} {
			want := *oracle(e).(*replication.TableMapEvent)
			decoded := must(e.TableMap())
			equal(t, [][]byte{decoded.Schema, decoded.Table}, [][]byte{want.Schema, want.Table})
			want.Schema, want.Table = []byte("archive"), []byte(name)
			renamed := must(decoded.Renamed("archive", name))
			equal(t, *oracle(renamed).(*replication.TableMapEvent), want)
			equal(t, renamed.End(), e.End())
		}
	})
}

func TestEndStatement(t *testing.T) {
	eachEvent(t, ClassRows, func(e Event, oracle func(Event) replication.Event) {
		last := e.Clone()
		last.EndStatement()
		parsed := oracle(last).(*replication.RowsEvent)
		equal(t, parsed.Flags&replication.RowsEventStmtEndFlag, 1)
		rows := must(last.Rows())
		equal(t, rows.TableID, parsed.TableID)
		equal(t, [...]string{"insert", "update", "delete"}[rows.Operation], parsed.Type().String())
	})
}

func TestQueryWith(t *testing.T) {
	eachEvent(t, ClassQuery, func(e Event, oracle func(Event) replication.Event) {
		q := must(e.Query())
		if e.Type() == TypeExecuteLoadQuery {
			shifted := must(must(q.With("archive", append([]byte("/* x */"), q.SQL...))).Query())
			equal(t, string(shifted.SQL[shifted.load.start:shifted.load.end]), " INFILE '/tmp/numbers.txt' INTO")
			return
		}
		want := oracle(e).(*replication.QueryEvent)
		equal(t, [][]byte{q.Schema, q.SQL}, [][]byte{want.Schema, want.Query})
		if q.Collation == 0 || q.SQLMode == 0 {
			t.Errorf("%s: collation %d, SQL mode %d", q.SQL, q.Collation, q.SQLMode)
		}
		changed := must(q.With("archive", []byte("DO 1")))
		got := oracle(changed).(*replication.QueryEvent)
		equal(t, []string{string(got.Schema), string(got.Query)}, []string{"archive", "DO 1"})
		equal(t, bytes.Contains(changed.Bytes(), []byte("sales")), false)
		equal(t, must(changed.Query()).SQLMode, q.SQLMode)
	})
}

func TestReplacedQueryEndsWhereTheOriginalDid(t *testing.T) {
	eachEvent(t, ClassQuery, func(e Event, oracle func(Event) replication.Event) {
		events := e.Replaced("BEGIN", "COMMIT")
		if e.Type() == TypeExecuteLoadQuery {
			equal(t, events[0].Type(), TypeDeleteFile)
			events = events[1:]
		}
		equal(t, string(oracle(events[0]).(*replication.QueryEvent).Query), "BEGIN")
		equal(t, string(oracle(events[1]).(*replication.QueryEvent).Query), "COMMIT")
		equal(t, []uint32{events[0].End(), events[1].End()}, []uint32{e.End() - uint32(len(e.raw)), e.End()})
	})
}

func TestGTID(t *testing.T) {
	var all []string
	eachEvent(t, ClassGTID, func(e Event, oracle func(Event) replication.Event) {
		id, _, err := e.GTID()
		equal(t, err, nil)
		all = append(all, id.String())
		if e.Type() != TypeTaggedGTID {
			equal(t, id.String(), must(oracle(e).(mysql.BinlogGTIDEvent).GTIDNext()).String())
		}
	})
	equal(t, slices.Contains(all, "aaaaaaaa-00ff-7f80-aaaa-aaaaaaaaaaaa:tag:70000"), true)
}

func TestAnnotation(t *testing.T) {
	eachEvent(t, ClassAnnotation, func(e Event, oracle func(Event) replication.Event) {
		long := bytes.Repeat([]byte("x"), 300)
		changed := e.WithAnnotation(long)
		equal(t, changed.Annotation(), long)
		switch parsed := oracle(changed).(type) {
		case *replication.RowsQueryEvent:
			equal(t, parsed.Query, long)
		default:
			equal(t, parsed.(*replication.MariadbAnnotateRowsEvent).Query, long)
		}
	})
}

func TestRepack(t *testing.T) {
	var repacker Repacker
	eachEvent(t, ClassPayload, func(e Event, oracle func(Event) replication.Event) {
		want := oracle(e).(*replication.TransactionPayloadEvent).Events
		repacked := must(repacker.Repack(e, func(inner Event) ([]Event, error) {
			if inner.Type() == TypeRowsQuery {
				return nil, nil
			}
			return []Event{inner}, nil
		}))
		want = slices.DeleteFunc(want, func(e *replication.BinlogEvent) bool { return e.Header.EventType == replication.ROWS_QUERY_EVENT })
		got := oracle(repacked).(*replication.TransactionPayloadEvent).Events
		equal(t, len(got), 6)
		for i := range got {
			equal(t, got[i].RawData, want[i].RawData)
		}
	})
}

func TestHeartbeatAt(t *testing.T) {
	header := logged(t, "mysql")[1]
	const far = 1<<32 + 7
	second := header.with(TypeHeartbeatV2, encodeFields([]field{{1, []byte("binlog.000001")}, numberField(heartbeatPosition, 9)}))
	beat := must(second.Heartbeat())
	equal(t, beat.Position, 9)
	moved := beat.At(far)
	equal(t, moved.Verify(), nil)
	equal(t, moved.End(), 7)
	equal(t, must(moved.Heartbeat()).fields, []field{beat.fields[0], numberField(heartbeatPosition, far)})

	first := must(header.with(TypeHeartbeat, []byte("binlog.000001")).Heartbeat()).At(4000)
	equal(t, first.Verify(), nil)
	equal(t, must(first.Heartbeat()).Position, 4000)
}

func TestBase64WithPaddingInTheMiddle(t *testing.T) {
	var text, want []byte
	for _, e := range logged(t, "mysql") {
		text, want = append(e.AppendBase64(text), " \r\n"...), append(want, e.Bytes()...)
	}
	equal(t, must(DecodeBase64(text)), want)
	if _, err := DecodeBase64([]byte("ab=c")); !errors.Is(err, ErrMalformed) {
		t.Errorf("bad padding gave %v", err)
	}
}

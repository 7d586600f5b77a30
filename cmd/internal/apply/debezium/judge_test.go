package debezium

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/changeevent"
)

// model is a table with a key, whose window is in memory. An event's row is its content.
type model struct {
	table
	delivery delivery
	at       stamp
	sampled  *sample
}

func newModel() *model { return &model{table: table{recall: newRecall([]chunk{{}})}} }

func (m *model) keyed() (bool, error)     { return true, nil }
func (m *model) holdsRow() (bool, error)  { return false, nil }
func (m *model) empty() (bool, error)     { return !m.hasRows(), nil }
func (m *model) window() (*recall, error) { return m.recall, nil }
func (m *model) sample() (*sample, error) { return m.sampled, nil }
func (m *model) notice(string)            {}

func (m *model) entry() (entry, error) {
	e, key := newEntry(m.at), m.at.content+everyKey+1
	e.keys = [2]uint64{key, key}
	return e, nil
}

func (m *model) give(s stamp) (verdict, error) {
	m.at = s
	from := m.table.at
	v, err := m.judge(&m.at, m.delivery, m)
	if v != repeat && err == nil {
		e, _ := m.entry()
		m.remember(e, from)
	}
	return v, err
}

func change(file int, offset, transaction, row uint64) stamp {
	s := stamp{position: position{file: fmt.Sprint("log.", file), offset: offset}, op: changeevent.Update, content: row, digest: row}
	if transaction > 0 {
		s.gtid = gtid{1, transaction}
	}
	return s
}

func (s stamp) ranAt(millis uint64) stamp {
	s.millis = millis
	return s
}

func (s stamp) read() stamp {
	s.op, s.snapshot = changeevent.Read, true
	return s
}

func (s stamp) numbered(order uint64) stamp {
	s.order, s.digest = order, mix(s.content, order)
	return s
}

func (s stamp) inSeries(series uint32) stamp {
	s.gtid.series = series
	return s
}

func TestJudge(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		events []stamp
		want   string // a letter for each: fresh, repeat, late or stop
	}{
		"late, then again": {[]stamp{change(1, 20, 0, 1), change(1, 10, 0, 2), change(1, 10, 0, 2)}, "flr"},
		"late to one row":  {[]stamp{change(1, 20, 0, 1), change(1, 10, 0, 1)}, "fs"},
		"wraps, and comes again from its start": {[]stamp{
			change(1, 100, 5, 1), change(1, 2*gib, 5, 2), change(1, wrap-9, 5, 3), change(1, 50, 5, 4),
			change(1, 100, 5, 1), change(2, 4, 6, 5),
		}, "ffffrf"},
		"wraps, then a repeat from before": {
			[]stamp{change(1, wrap-9, 5, 1), change(1, wrap-5, 5, 2), change(1, 7, 5, 3), change(1, wrap-5, 5, 2), change(1, 7, 5, 3)},
			"fffrr",
		},
		"wraps without a GTID":          {[]stamp{change(1, wrap-9, 0, 1), change(1, 7, 0, 2), change(2, 4, 0, 3)}, "fff"},
		"may have wrapped, or not":      {[]stamp{change(1, 100, 5, 1), change(1, 3*gib, 5, 2), change(1, 200, 5, 3)}, "ffs"},
		"before a transaction of 3 GiB": {[]stamp{change(1, 9, 0, 1).ranAt(1), change(1, 3*gib, 0, 2).ranAt(2), change(1, 9, 0, 1).ranAt(1)}, "ffr"},
		"failover after a snapshot": {[]stamp{
			change(9, 4, 0, 1).read().ranAt(10), change(2, 4, 7, 1).ranAt(20), change(9, 4, 0, 1).read().ranAt(10), change(2, 8, 8, 2).ranAt(20),
		}, "ffrf"},
		"failover to a log of the same name": {
			[]stamp{change(1, 500, 1, 1), change(1, 600, 2, 1), change(1, 100, 2, 1), change(1, 200, 3, 1)}, "ffrf",
		},
		"a promotion": {[]stamp{
			change(9, 4, 7, 1).ranAt(10), change(2, 4, 1, 1).inSeries(3).ranAt(20), change(9, 4, 7, 1).ranAt(10),
		}, "ffr"},
		"equal changes in a compressed transaction": {
			[]stamp{change(1, 4, 1, 1).numbered(1), change(1, 4, 1, 1).numbered(2), change(1, 4, 1, 1).numbered(1)}, "ffr",
		},
		"counted anew": {[]stamp{change(1, 4, 1, 1).numbered(5), change(1, 4, 1, 1).numbered(1)}, "fr"},
	} {
		m, got := newModel(), ""
		for _, s := range c.events {
			v, err := m.give(s)
			if errors.Is(err, ErrPosition) {
				got += "s"
			} else {
				got += map[verdict]string{fresh: "f", repeat: "r", late: "l"}[v]
			}
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// However partitions are mixed and repeated, each event is applied once, and each row's in order.
func TestPartitionsInAnyMix(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var partitions [3][]stamp
		for i := range uint64(600) {
			row := random.Uint64N(30)
			partitions[row%3] = append(partitions[row%3], change(int(1+i/200), 4+i%200, seed%2*(1+i), row))
		}
		m, applied := newModel(), [3]int{}
		for next := [3]int{}; applied[0]+applied[1]+applied[2] < 600; {
			p := random.IntN(3)
			if random.IntN(20) == 0 || next[p] == len(partitions[p]) {
				next[p] = max(0, next[p]-1-random.IntN(20))
			}
			v, err := m.give(partitions[p][next[p]])
			if isNew := next[p] == applied[p]; err != nil || isNew != (v != repeat) {
				t.Fatalf("seed %d, partition %d, event %d: got verdict %d, %v", seed, p, next[p], v, err)
			}
			next[p]++
			applied[p] = max(applied[p], next[p])
		}
	}
}

func TestBeyondTheWindow(t *testing.T) {
	m := newModel()
	m.delivery.carrier = 1
	for i := range uint64(2*windowSize + 1) {
		if _, err := m.give(change(2, i, 0, i).ranAt(5)); err != nil {
			t.Fatal(err)
		}
	}
	if len(m.recall.byIdentity) > windowSize+chunkSize {
		t.Errorf("%d entries are in memory", len(m.recall.byIdentity))
	}
	for _, c := range []struct {
		delivery delivery
		millis   uint64
		stops    bool
	}{{delivery{1, true}, 5, false}, {delivery{1, false}, 5, true}, {delivery{2, false}, 5, false}, {delivery{}, 6, true}} {
		m.delivery = c.delivery
		if v, err := m.give(change(1, 4, 0, 0).ranAt(c.millis)); v != repeat || (err != nil) != c.stops {
			t.Errorf("%+v: got %d, %v", c, v, err)
		}
	}
}

// Entries are stored, so a change here needs a new format.
func TestEntriesKeepTheirForm(t *testing.T) {
	entries := []entry{
		{1, place{gtid{3, 9}, wrap + 5, 7, 2}, 4, [2]uint64{5, 6}, changeevent.Update},
		{2, place{gtid{3, 9}, wrap + 1, 7, 0}, 0, [2]uint64{8, 8}, changeevent.Read},
	}
	const want = "01000000000000000500000000000000750304020309078580808010" + "0200000000000000080000000000000072000000000000fcffffffffffffffff01"
	stored := appendEntries(nil, entries)
	if got := fmt.Sprintf("%x", stored); got != want {
		t.Errorf("got %s", got)
	}
	if got, err := parseEntries(stored); err != nil || !reflect.DeepEqual(got, entries) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := parseEntries(stored[:len(stored)-1]); !errors.Is(err, errDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestGTIDs(t *testing.T) {
	const uuid = "3e11fa47-0000-0000-0000-000000000001"
	for _, c := range []struct {
		a, b string
		want int
	}{
		{uuid + ":9", uuid + ":10", -1}, {uuid + ":tag:9", uuid + ":10", 0}, {"0-1-9", "0-2-8", 1}, {"0-1-9", "1-1-8", 0},
		{uuid + ":1-9", uuid + ":1-10", 0}, {"", "", 0},
	} {
		if got := parseGTID([]byte(c.a)).compare(parseGTID([]byte(c.b))); got != c.want {
			t.Errorf("%s against %s: got %d", c.a, c.b, got)
		}
	}
}

func TestOrderIsThatOfSending(t *testing.T) {
	var orders []Order
	for _, e := range [][2]string{
		{`"ddl":""`, `"file":"f.9","pos":4,"snapshot":"true","ts_ms":1`},
		{`"op":"r","ts_ms":5`, `"file":"f.9","pos":4,"snapshot":"first","ts_ms":1`},
		{`"op":"r","ts_ms":5`, `"file":"f.9","pos":4,"snapshot":"true","ts_ms":1`},
		{`"op":"r","ts_ms":5`, `"file":"f.9","pos":4,"snapshot":"last","ts_ms":1`},
		{`"op":"d"`, `"file":"f.9","pos":4294967000,"gtid":"u:1","ts_ms":2`},
		{`"op":"c"`, `"file":"f.9","pos":4294967000,"gtid":"u:1","ts_ms":2`},
		{`"op":"d"`, `"file":"f.9","pos":4294967000,"gtid":"u:1","row":1,"ts_ms":2`},
		{`"op":"c"`, `"file":"f.9","pos":9,"gtid":"u:1","ts_ms":2`},
		{`"ddl":""`, `"file":"f.2","pos":4,"gtid":"u:2","ts_ms":3`},
	} {
		var m changeevent.Message
		if err := m.Read([]byte(`{` + e[0] + `,"source":{"db":"d","table":"t",` + e[1] + `}}`)); err != nil {
			t.Fatal(err)
		}
		event := NewEvent(&m.Event, apply.Position{})
		order, _ := event.Order()
		if i := slices.IndexFunc(orders, func(o Order) bool { return o.Compare(&order) >= 0 || order.Compare(&o) <= 0 }); i >= 0 {
			t.Errorf("%s is not after event %d", strings.Join(e[:], " "), i)
		}
		orders = append(orders, order)
	}
}

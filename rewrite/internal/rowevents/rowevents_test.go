package rowevents

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/routing"
)

var (
	tables    = []routing.Name{{Schema: "sales", Table: "queue"}, {Schema: "sales", Table: "orders"}, {Schema: "scratch", Table: "notes"}}
	rowsTypes = []event.Type{event.TypeWriteRows, event.TypeUpdateRows, event.TypeDeleteRows}
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func build(kind event.Type, id int, endsStatement bool, rest string) event.Event {
	raw := append(make([]byte, 19+8), rest...)
	raw[4], raw[19] = byte(kind), byte(id)
	if endsStatement {
		raw[25] = 1
	}
	binary.LittleEndian.PutUint32(raw[9:], uint32(len(raw)))
	return must(event.Parse(raw, false))
}

func tableMap(id int) event.Event {
	return build(event.TypeTableMap, id, false, fmt.Sprintf("%c%s\x00%c%s\x00", len(tables[id].Schema), tables[id].Schema, len(tables[id].Table), tables[id].Table))
}

// archiver keeps sales, in archive, except for deletes from orders.
func archiver() *Translator {
	router := must(routing.New(routing.Config{
		Rules:        []routing.Rule{{Matcher: []string{"sales.*"}, TargetSchema: "archive"}},
		Scope:        []string{"sales.*"},
		EventFilters: []routing.EventFilter{{Matcher: []string{"sales.orders"}, IgnoreEvent: []string{"delete"}}},
	}))
	return &Translator{Router: router, Skip: func(routing.Name, routing.Event) {},
		Write: func(source routing.Name, _ routing.Event) (routing.Name, error) {
			target, _, err := router.Route(source)
			return target, err
		}}
}

// applied reads events as strictly as a replica must, and returns the changes that it would make.
func applied(t *rapid.T, events []event.Event) (changes []string) {
	open, locked := map[uint64]string{}, false
	for _, e := range events {
		if e.Type() == event.TypeTableMap {
			m := must(e.TableMap())
			if locked || string(m.Schema) != "archive" {
				t.Fatalf("map of %s.%s; tables already locked: %v", m.Schema, m.Table, locked)
			}
			open[m.ID] = string(m.Table)
			continue
		}
		rows := must(e.Rows())
		changes = append(changes, fmt.Sprint(open[rows.TableID], " ", rows.Operation, " ", string(e.Bytes()[27:])))
		if locked = !rows.EndsStatement; !locked {
			clear(open)
		}
	}
	if len(open) > 0 {
		t.Fatalf("tables are left open: %v", open)
	}
	return changes
}

func TestFilteredStatementsStayWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		translator := archiver()
		var out []event.Event
		var want []string
		feed := func(e event.Event) {
			for _, ready := range must(translator.Translate(nil, e)) {
				out = append(out, ready.Clone())
			}
			clear(e.Bytes()) // as the next packet would
		}
		for statement := range rapid.IntRange(1, 4).Draw(t, "statements") {
			ids := rapid.SliceOfNDistinct(rapid.IntRange(0, 2), 1, 3, rapid.ID).Draw(t, "tables")
			for _, id := range ids {
				feed(tableMap(id))
			}
			for left := rapid.IntRange(1, 5).Draw(t, "rows events"); left > 0; left-- {
				id, operation := rapid.SampledFrom(ids).Draw(t, "table"), rapid.IntRange(0, 2).Draw(t, "operation")
				row := fmt.Sprint(statement, "/", left)
				feed(build(rowsTypes[operation], id, left == 1, row))
				if id == 0 || id == 1 && operation != 2 {
					want = append(want, fmt.Sprint(tables[id].Table, " ", operation, " ", row))
				}
			}
		}
		if got := applied(t, out); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestRowsWithoutAMapCannotBeFiltered(t *testing.T) {
	translator := archiver()
	rows := build(event.TypeDeleteRows, 1, true, "")
	if _, err := translator.Translate(nil, rows); !errors.Is(err, ErrUnroutableEvent) {
		t.Errorf("with filters: %v", err)
	}
	translator.Router = must(routing.New(routing.Config{}))
	if out := must(translator.Translate(nil, rows)); len(out) != 1 {
		t.Errorf("without filters: %d events", len(out))
	}
}

func TestAnnotationThatCannotBeRoutedIsWithheld(t *testing.T) {
	translator := archiver()
	var out []event.Event
	for _, e := range []event.Event{build(event.TypeAnnotateRows, 0, false, "sales.queue"), tableMap(0), build(event.TypeWriteRows, 0, true, "")} {
		out = must(translator.Translate(out, e))
	}
	if text := string(out[0].Annotation()); len(out) != 3 || strings.Contains(text, "sales") {
		t.Errorf("%d events, annotated %q", len(out), text)
	}
}

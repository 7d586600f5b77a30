package debezium

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tableroute/tableroute/routing"
)

func testRouter(t testing.TB) *routing.Router {
	t.Helper()
	router, err := routing.New(routing.Config{
		Rules: []routing.Rule{
			{Matcher: []string{"sales.*", "crm.*", `"a.b".*`}, TargetSchema: "archive", TargetTable: "{schema}_{table}"},
			{Matcher: []string{"east.*", "west.*"}, TargetSchema: "both"},
			{Matcher: []string{"part.orders"}, TargetSchema: "moved"},
		},
		Scope:        []string{"*.*", "!sales.secret", "!hidden.*"},
		EventFilters: []routing.EventFilter{{Matcher: []string{"crm.*"}, IgnoreEvent: []string{"delete", "drop table"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return router
}

func TestCopy(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			if _, err := Copy(&out, strings.NewReader(d.Input+"\n"), testRouter(t), Options{}); err != nil {
				out.WriteString("error: " + err.Error() + "\n")
			}
			return out.String()
		})
	})
}

const (
	sourceRow = `{"op":"c","after":{"db":"sales"},"source":{"db":"sales","table":"t"}}`
	routedRow = `{"op":"c","after":{"db":"sales"},"source":{"db":"archive","table":"sales_t"}}`
)

func TestFramingStays(t *testing.T) {
	const layout = "\ufeff{\"id\": 1}\tROW \r\n\r\nROWROW\n[ ROW ,\n\tnull,ROW]\nkey\tROW"
	var out strings.Builder
	summary, err := Copy(&out, strings.NewReader(strings.ReplaceAll(layout, "ROW", sourceRow)), testRouter(t), Options{})
	if want := strings.ReplaceAll(layout, "ROW", routedRow); err != nil || out.String() != want || summary != (Summary{Written: 8}) {
		t.Errorf("got %q, %+v, %v; want %q", out.String(), summary, err, want)
	}
}

func TestAnEventIsWrittenBeforeTheNextArrives(t *testing.T) {
	source, feed := io.Pipe()
	output, sink := io.Pipe()
	router := testRouter(t)
	go func() {
		_, err := Copy(sink, source, router, Options{})
		sink.CloseWithError(err)
	}()
	defer feed.Close()
	if _, err := io.WriteString(feed, sourceRow+"\n"); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(output).ReadString('\n'); line != routedRow+"\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	output, sink := io.Pipe()
	full := errors.New("disk full")
	output.CloseWithError(full)
	if _, err := Copy(sink, strings.NewReader(sourceRow), testRouter(t), Options{}); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

// FuzzOutputIsAStream also checks that without rules nothing changes.
func FuzzOutputIsAStream(f *testing.F) {
	f.Add("[" + strings.ReplaceAll(sourceRow, `"t"`, `"secret"`) + "," + sourceRow + "]")
	f.Add(`{"databaseName":"sales","ddl":"DROP TABLE a, secret","source":{"db":"sales","table":"a,secret"},"tableChanges":[{"id":"\"sales\".\"a\""}]}`)
	f.Add(`{"status":"END","id":"1","data_collections":[{"data_collection":"sales.t"}]}` + "\nk\t" + sourceRow)
	router := testRouter(f)
	noRules, _ := routing.New(routing.Config{})
	f.Fuzz(func(t *testing.T, input string) {
		var routed, again strings.Builder
		if _, err := Copy(&routed, strings.NewReader(input), router, Options{}); err != nil {
			return
		}
		_, err := Copy(&again, strings.NewReader(routed.String()), noRules, Options{})
		if errors.Is(err, ErrBadEvent) || err == nil && again.String() != routed.String() {
			t.Fatalf("%q became %q, %v", routed.String(), again.String(), err)
		}
	})
}

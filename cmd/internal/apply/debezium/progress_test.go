package debezium

import (
	"errors"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/internal/changeevent"
)

func TestMoreEventsAtAPositionThanTheTrailHolds(t *testing.T) {
	var p progress
	judge := func(row, digest uint64) (verdict, error) {
		return p.judgeChange(stamp{position: position{file: "binlog.000001", offset: 4}, row: row, digest: digest})
	}
	const rows = maxTrail + 10
	for row := range uint64(rows) {
		if v, err := judge(row, row); v != fresh || err != nil {
			t.Fatalf("row %d: got %v, %v", row, v, err)
		}
	}
	for _, row := range []uint64{0, rows - 1} {
		if v, err := judge(row, row); v != repeat || err != nil {
			t.Errorf("row %d again: got %v, %v", row, v, err)
		}
	}

	// Where the row numbers start again, nothing tells an event beyond the trail from a repeat.
	p = progress{}
	for row := range uint64(maxTrail) {
		if v, err := judge(row%1000, row); v != fresh || err != nil {
			t.Fatalf("row %d: got %v, %v", row, v, err)
		}
	}
	if _, err := judge(0, rows); !errors.Is(err, ErrPosition) {
		t.Errorf("got %v", err)
	}
}

// Digests are stored, so a change here needs a new statusFormat.
func TestDigestsDependOnContentOnly(t *testing.T) {
	const want = 0x52e1d66d14dbc5bd
	for _, event := range []string{
		`{"op":"c","ts_ms":1,"after":{"a":"é","b":[1,null]},"source":{"db":"d","table":"t","file":"f.1","pos":4}}`,
		`{"source": {"db":"d","table":"t","file":"f.1","pos":4,"row":0}, "after": { "b": [ 1, null ], "a": "\u00e9" }, "before": null, "op": "c"}`,
	} {
		record, err := changeevent.NewReader(strings.NewReader(event)).Next()
		if err != nil {
			t.Fatal(err)
		}
		if s, err := readStamp(&record.Event); err != nil || s.digest != want {
			t.Errorf("got %#x, %v", s.digest, err)
		}
	}
}

package debezium

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// pick returns some of a stream's lines, counted from the one at first, in the given order.
func (s *eventStream) pick(first int, order ...int) (input string) {
	for _, i := range order {
		input += s.lines[first+i] + "\n"
	}
	return input
}

func TestApplyLateEvents(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MariaDB)
	s := new(eventStream).snapshot("s", "k (id INT PRIMARY KEY, v INT)", "loose (v INT)", "words (w VARCHAR(9) PRIMARY KEY)")
	target.apply(s.String())

	// Two partitions, one after the other, each with its part of the snapshot.
	at := len(s.lines)
	s.read("s.k", `{"id":1,"v":0}`, `{"id":2,"v":0}`).
		update("s.k", "null", `{"id":2,"v":1}`).update("s.k", "null", `{"id":1,"v":1}`).
		create("s.k", `{"id":4,"v":0}`).create("s.k", `{"id":3,"v":0}`)
	target.apply(s.pick(at, 0, 3, 5))
	harness.Contains(t, target.apply(s.pick(at, 1, 2, 4)), "Applied 3 row changes")
	harness.Contains(t, target.apply(s.String()), "Applied 0 row changes")
	target.want("s_k", "1,1 2,1 3,0 4,0")

	at = len(s.lines)
	s.create("s.loose", `{"v":1}`).create("s.loose", `{"v":1}`).create("s.loose", `{"v":2}`)
	target.apply(s.pick(at, 2, 0, 2, 1, 0))
	target.want("s_loose", "1 1 2")
	target.wantStop(strings.Replace(s.pick(at, 0), `"v":1`, `"v":9`, 1), "ErrEventPosition", "other values")

	at = len(s.lines)
	s.update("s.k", "null", `{"id":1,"v":2}`).update("s.k", "null", `{"id":1,"v":3}`).
		create("s.words", `{"w":"a"}`).create("s.words", `{"w":"A"}`).create("s.loose", `{"v":3}`).truncate("s.loose")
	target.wantStop(s.pick(at, 1, 0), "line 2: ErrEventPosition", "a later change to the same row")
	target.wantStop(s.pick(at, 3, 2), "line 2: ErrEventPosition", "a later change to the same row")
	target.wantStop(s.pick(at, 5, 4), "line 2: ErrEventPosition", "a later truncate")
	target.want("s_k", "1,3 2,1 3,0 4,0")
	target.want("s_loose", "")

	at = len(s.lines)
	for _, word := range []string{"b", "c", "e", "é", "ü1", "u1"} {
		s.create("s.words", `{"w":"`+word+`"}`)
	}
	harness.Contains(t, target.apply(s.pick(at, 1, 0)), "Applied 2 row changes")
	target.wantStop(s.pick(at, 3, 2), "line 2: ErrEventPosition", "collation")
	target.wantStop(s.pick(at, 5, 4), "line 2: ErrEventPosition", "collation")
}

func TestApplyBeyondTheWindow(t *testing.T) {
	t.Parallel()
	const rows = 34_000 // in the first partition, which is more than the window holds
	target := newEventTarget(t, harness.MariaDB)
	s := new(eventStream).snapshot("s", "t (id INT)")
	var partitions [2]strings.Builder
	partitions[0].WriteString(s.String())
	for id := range rows + rows/100 {
		s.lines = nil
		partitions[id%101/100].WriteString(s.create("s.t", fmt.Sprintf(`{"id":%d}`, id)).String())
	}
	result := target.wantStop(partitions[0].String()+partitions[1].String(), "ErrEventPosition", "may be missing too")
	harness.Contains(t, result.Stderr, "the input goes back")
	harness.Contains(t, target.apply(partitions[0].String()), "Applied 0 row changes")
	// Even one event by itself, with nothing inside the window to give it away.
	first, _, _ := strings.Cut(partitions[1].String(), "\n")
	target.wantStop(first, "line 1: ErrEventPosition", "has not been applied")
	harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM archive.s_t"), fmt.Sprint(rows))
	harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM tableroute.apply_window"), "256")
}

func TestApplyBeyondTheWholeSample(t *testing.T) {
	if !harness.Soak() {
		t.Skip("it takes 600,000 events")
	}
	const rows = 600_000 // of which one in four can be checked
	target := newEventTarget(t, harness.MariaDB)
	s := new(eventStream).snapshot("s", "t (id INT)")
	var kept, lost strings.Builder
	kept.WriteString(s.String())
	for id := range rows {
		s.lines = nil
		if line := s.create("s.t", fmt.Sprintf(`{"id":%d}`, id)).String(); id%10_000 == 0 && id < 500_000 {
			lost.WriteString(line)
		} else {
			kept.WriteString(line)
		}
	}
	target.apply(kept.String())
	harness.Contains(t, target.apply(kept.String()), "Applied 0 row changes")
	target.wantStop(lost.String(), "ErrEventPosition", "has not been applied")
}

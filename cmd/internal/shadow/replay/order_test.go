package replay

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tableroute/tableroute/cmd/internal/shadow/footprint"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/routing"
)

var someTable = routing.Name{Schema: "db", Table: "t"}

func randomAccess(random *rand.Rand) footprint.Access {
	low := random.Int64N(6)
	rows := footprint.Rows{Low: low, High: low + random.Int64N(2)}
	if random.IntN(8) == 0 {
		rows = footprint.All
	}
	mode := footprint.Mode(random.IntN(int(footprint.Write) + 1))
	return footprint.Access{Resource: footprint.Resource{Table: someTable}, Rows: rows, Mode: mode}
}

// Whatever the claims leave out to stay short, a task must wait for each earlier one that it conflicts with,
// if only through another, and directly for no other.
func TestClaimsOrderExactlyWhatConflicts(t *testing.T) {
	for seed := range uint64(200) {
		random, c := rand.New(rand.NewPCG(seed, 0)), claims{}
		var accesses []footprint.Access
		var behind []map[int]bool
		owner := map[gate]int{}
		for i := range 30 {
			this, access := &task{read: make(chan struct{}), done: make(chan struct{})}, randomAccess(random)
			owner[this.read], owner[this.done] = i, i
			conflicts := func(j int) bool {
				return max(access.Mode, accesses[j].Mode) >= footprint.Lock && access.Rows.Overlaps(accesses[j].Rows)
			}
			waits := map[int]bool{}
			for _, g := range c.add(nil, this, access) {
				if !conflicts(owner[g]) {
					t.Fatalf("seed %d: %v waits for %v", seed, access, accesses[owner[g]])
				}
				waits[owner[g]] = true
				for j := range behind[owner[g]] {
					waits[j] = true
				}
			}
			for j := range accesses {
				if conflicts(j) && !waits[j] {
					t.Fatalf("seed %d: %v may pass %v", seed, access, accesses[j])
				}
			}
			accesses, behind = append(accesses, access), append(behind, waits)
		}
	}
}

func taskAt(offset int64, client, began, wrote, ended record.Time) *task {
	unit := &record.Unit{Client: record.Client{Opened: client}, Began: began, Wrote: wrote, Ended: ended}
	return &task{offset: offset, unit: unit}
}

func TestWhichWritesDisputeARead(t *testing.T) {
	row := footprint.Rows{Low: 1, High: 1}
	reader, answered := taskAt(5, 1, 100, 0, 200), record.Time(150)
	for name, test := range map[string]struct {
		writer *task
		rows   footprint.Rows
		want   bool
	}{
		"ended before":                    {taskAt(1, 2, 10, 20, 90), row, false},
		"ended meanwhile":                 {taskAt(1, 2, 10, 20, 110), row, true},
		"ended meanwhile, in other rows":  {taskAt(1, 2, 10, 20, 110), footprint.Rows{Low: 2, High: 9}, false},
		"by the same client":              {taskAt(1, 1, 10, 20, 110), row, false},
		"after the read, but goes first":  {taskAt(1, 2, 160, 170, 180), row, true},
		"after the read, and goes later":  {taskAt(9, 2, 120, 170, 300), row, false},
		"before the read, but goes later": {taskAt(9, 2, 120, 140, 300), row, true},
	} {
		var h history
		h.add(test.writer, someTable, test.rows)
		if got := h.disputes(reader, answered, someTable, row); got != test.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestAForgottenWriteStillDisputes(t *testing.T) {
	var h history
	for i := range record.Time(maxTableWrites + 1) {
		h.add(taskAt(int64(i), 2, i, i, i+1), someTable, footprint.Rows{Low: int64(i), High: int64(i)})
	}
	disputes := func(began record.Time) bool {
		return h.disputes(taskAt(1<<20, 1, began, 0, 1<<20), 1<<20, someTable, footprint.Rows{Low: 7, High: 7})
	}
	if got := []bool{disputes(5), disputes(maxTableWrites)}; !slices.Equal(got, []bool{true, false}) {
		t.Errorf("got %v", got)
	}
}

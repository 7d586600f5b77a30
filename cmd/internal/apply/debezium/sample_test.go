package debezium

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/cmd/internal/apply"
)

// Far into a table's life only some events are sampled. No repeat is refused, and a lost partition still is.
func TestThinSampleFindsALostPartition(t *testing.T) {
	const level, events = 3, 40 * chunkSize
	m := newModel()
	m.SampledFrom, m.sampled = new(position), &sample{level: level}
	row := sampleRow{store: &store{sample: new(apply.StatusTable)}, table: &m.table}
	for i := range uint64(events) {
		row.chunk.entries = append(row.chunk.entries, newEntry(change(1, 2*i, 0, i)))
	}
	row.chunk.number = wholeChunks << (level - 1)
	packed, err := hex.DecodeString(strings.Split(string(row.AppendSQL(nil)), "'")[1])
	if n := len(packed) / 4; err != nil || n < events/10 || n > events/6 {
		t.Fatalf("%d of %d events are sampled: %v", n, events, err)
	}
	for f := range slices.Chunk(packed, 4) {
		m.sampled.sorted = append(m.sampled.sorted, fingerprint(binary.LittleEndian.Uint32(f)))
	}
	slices.Sort(m.sampled.sorted)

	refused := 0
	for i := range uint64(events) {
		if err := m.checkOld(change(1, 2*i, 0, i), delivery{}, m); err != nil {
			t.Fatalf("repeat %d: %v", i, err)
		}
		if errors.Is(m.checkOld(change(1, 2*i+1, 0, i), delivery{}, m), ErrPosition) {
			refused++
		}
	}
	if refused < events/10 {
		t.Errorf("%d of %d lost events are refused", refused, events)
	}

	// What was due before the sample began, as under an earlier release, cannot be in it.
	m.SampledFrom = &position{file: "log.2"}
	for i := range uint64(events) {
		if err := m.checkOld(change(1, 2*i+1, 0, i), delivery{}, m); err != nil {
			t.Fatal(err)
		}
	}
}

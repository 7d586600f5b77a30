package replay

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/shadow/footprint"
	"github.com/tableroute/tableroute/routing"
)

// maxInexactRanges bounds what is remembered of one table. Past it, the whole table counts.
const maxInexactRanges = 2048

// RowSet holds rows that the shadow may have other values for, through no fault of its own.
type RowSet struct {
	tables map[routing.Name]map[footprint.Rows]bool
}

func (set *RowSet) add(table routing.Name, rows footprint.Rows) {
	if set.tables == nil {
		set.tables = map[routing.Name]map[footprint.Rows]bool{}
	}
	switch ranges := set.tables[table]; {
	case ranges[footprint.All]:
	case rows == footprint.All || len(ranges) >= maxInexactRanges:
		set.tables[table] = map[footprint.Rows]bool{footprint.All: true}
	case ranges == nil:
		set.tables[table] = map[footprint.Rows]bool{rows: true}
	default:
		ranges[rows] = true
	}
}

// addWrites adds the rows that a step writes.
func (set *RowSet) addWrites(s *step) {
	for _, a := range s.Accesses {
		if a.Mode == footprint.Write {
			set.add(a.Table, a.Rows)
		}
	}
}

// touches reports whether the set has rows of those accesses of a step that pass a test.
func (set *RowSet) touches(s *step, counts func(footprint.Mode) bool) bool {
	for _, a := range s.Accesses {
		if !counts(a.Mode) {
			continue
		}
		for rows := range set.tables[a.Table] {
			if rows.Overlaps(a.Rows) {
				return true
			}
		}
	}
	return false
}

type storedRows struct {
	Table routing.Name     `json:"table"`
	Rows  []footprint.Rows `json:"rows"`
}

// MarshalJSON returns the stored form.
func (set RowSet) MarshalJSON() ([]byte, error) {
	stored := []storedRows{}
	for table, ranges := range set.tables {
		stored = append(stored, storedRows{table, slices.Collect(maps.Keys(ranges))})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored form.
func (set *RowSet) UnmarshalJSON(text []byte) error {
	var stored []storedRows
	err := json.Unmarshal(text, &stored)
	for _, entry := range stored {
		for _, rows := range entry.Rows {
			set.add(entry.Table, rows)
		}
	}
	return err
}

package replay

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/footprint"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
	"github.com/tableroute/tableroute/internal/wire"
)

// finding is how a step's two outcomes are not the same, before anything but the statement itself is weighed.
type finding struct {
	kind    report.Difference
	columns []column // those that are not the same, if that can be told
	// open is set if SQL allows both results.
	open bool
}

func compare(s *step) finding {
	target, shadow := &s.request.Outcome, &s.answer
	changesRows := record.ChangesRows(s.request.Statement)
	switch {
	case s.timedOut:
		return finding{kind: report.Timeout}
	case shadow.refusal != "" && target.Error != 0: // neither side has done it
	case shadow.refusal != "":
		return finding{kind: report.Refused}
	case shadow.Error != target.Error:
		return finding{kind: report.ErrorNumber}
	case target.Error != 0:
	case changesRows && shadow.AffectedRows != target.AffectedRows:
		return finding{kind: report.AffectedRows}
	case changesRows && shadow.InsertID != target.InsertID:
		return finding{kind: report.InsertID}
	case shadow.HasDigest:
		return compareRows(target.Digest, shadow.Digest, shadow.columns, s.Order)
	}
	return finding{}
}

func compareRows(target, shadow record.Digest, columns []column, order footprint.Order) finding {
	if target.Rows != shadow.Rows || len(target.Columns) != len(shadow.Columns) && target.Rows > 0 {
		return finding{kind: report.Results}
	}
	if target.Rows == 0 {
		return finding{}
	}
	var otherValues, otherOrder []int
	for i := range target.Columns {
		if target.Columns[i].Sum != shadow.Columns[i].Sum {
			otherValues = append(otherValues, i)
		}
		if target.Columns[i].Order != shadow.Columns[i].Order {
			otherOrder = append(otherOrder, i)
		}
	}
	// Rows that tie may come in any order, but their keys then come in the same.
	keys := keyColumns(order.Keys, columns)
	otherKeys := slices.DeleteFunc(slices.Clone(keys), func(i int) bool { return !slices.Contains(otherOrder, i) })
	switch {
	case target.Sum != shadow.Sum:
		return finding{report.Results, pick(columns, otherValues), order.Cut && len(otherKeys) == 0}
	case len(otherKeys) > 0:
		return finding{kind: report.Order, columns: pick(columns, otherKeys)}
	case len(otherOrder) > 0 && len(keys) < len(order.Keys):
		return finding{kind: report.Order, open: !order.Total}
	}
	return finding{}
}

// keyColumns returns where a result has its leading sort keys.
func keyColumns(keys []footprint.SortKey, columns []column) (positions []int) {
	for _, key := range keys {
		at, matches := key.Position-1, 0
		for i, c := range columns {
			if key.Name != "" && strings.ToLower(c.name) == key.Name {
				at, matches = i, matches+1
			}
		}
		if at < 0 || matches > 1 {
			break
		}
		positions = append(positions, at)
	}
	return positions
}

func pick(columns []column, positions []int) (picked []column) {
	for _, at := range positions {
		if at < len(columns) {
			picked = append(picked, columns[at])
		}
	}
	return picked
}

// isOnlyIn reports whether all that is not the same lies in columns of some types.
func (f finding) isOnlyIn(isType func(byte) bool) bool {
	return len(f.columns) > 0 && !slices.ContainsFunc(f.columns, func(c column) bool { return !isType(c.kind) })
}

func mayHoldTime(kind byte) bool { return wire.IsTemporal(kind) || kind == mysql.MYSQL_TYPE_JSON }

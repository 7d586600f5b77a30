package verify

import (
	"context"
	"errors"
	"math/big"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

var errUnasked = errors.New("a row came that was not asked for")

// look is what a second look shows of a suspect.
type look struct {
	*suspect
	seen    sighting
	name    string                // "id=7"
	locator []string              // conditions that find the row on the target
	details [2]map[digest]details // of each version
}

type details struct {
	columnSums string
	stamp      string // the value that decides a conflict
}

// look reads the suspects' rows from both servers. It leaves the user's condition out: a row that has left the
// condition on one side is a changed row, and must not be repaired as a missing or an extra one.
func (l *layout) look(ctx context.Context, conns *pair, suspects []*suspect) (map[digest]*look, error) {
	looks := make(map[digest]*look, len(suspects))
	for _, s := range suspects {
		looks[s.key] = &look{suspect: s}
	}
	naming, locating := l.naming(), l.locating()
	for at, conn := range conns {
		at := side(at)
		for row, err := range conn.Rows(ctx, l.lookQuery(at, suspects)) {
			if err != nil {
				return nil, at.blame(err)
			}
			found := looks[toDigest(row[0])]
			if found == nil {
				return nil, at.blame(errUnasked)
			}
			version := toDigest(row[1])
			found.seen[at] = found.seen[at].add(version)
			if found.details[at] == nil {
				found.details[at] = map[digest]details{}
			}
			found.details[at][version] = details{columnSums: string(row[2]), stamp: string(row[3])}
			if found.name != "" {
				continue
			}
			var parts []string
			for i, f := range naming {
				parts = append(parts, f[source].Name+"="+string(row[4+i]))
			}
			found.name = strings.Join(parts, ", ")
			for i, f := range locating {
				found.locator = append(found.locator, f.quoted()+" <=> "+f.literal(at, row[4+len(naming)+i]))
			}
		}
	}
	return looks, nil
}

func (l *layout) lookQuery(at side, suspects []*suspect) string {
	stamp := "NULL"
	if i := l.position(l.conflict.Column); i >= 0 {
		stamp = l.fields[i].raw(at)
	}
	columnSums := joinFields(l.fields, func(f field) string { return "LEFT(" + hash([]field{f}, at) + ", 8)" })
	columns := []string{l.keyDigest(at), l.rowDigest(at), "CONCAT_WS(',', " + columnSums + ")", stamp}
	for _, f := range l.naming() {
		columns = append(columns, f.label(at))
	}
	for _, f := range l.locating() {
		columns = append(columns, f.raw(at))
	}
	return "SELECT " + strings.Join(columns, ", ") + " " + l.from(at, l.selecting(at, suspects))
}

// selecting returns a condition for the suspects' rows, which can use the index if there is one.
func (l *layout) selecting(at side, suspects []*suspect) string {
	keys, places := make([]string, len(suspects)), make([]string, len(suspects))
	for i, s := range suspects {
		keys[i] = s.key.literal()
		equalities := make([]string, len(l.ranged))
		for j, f := range l.ranged {
			equalities[j] = f.quoted() + " = " + f[source].Literal(s.place[j])
		}
		places[i] = strings.Join(equalities, " AND ")
	}
	condition := l.keyDigest(at) + " IN (" + strings.Join(keys, ", ") + ")"
	if len(l.ranged) == 0 {
		return condition
	}
	return "(" + strings.Join(places, " OR ") + ") AND " + condition
}

// unmatched returns the details of a version that only one side has.
func (l *look) unmatched(at side) details {
	return l.details[at][l.seen[at].without(l.seen[at.other()])[0].digest]
}

func (l *layout) changedFields(found *look) []field {
	var changed []field
	theirs := strings.Split(found.unmatched(target).columnSums, ",")
	for i, sum := range strings.Split(found.unmatched(source).columnSums, ",") {
		if sum != theirs[i] {
			changed = append(changed, l.fields[i])
		}
	}
	return changed
}

func (l *layout) changedColumns(found *look) []string {
	var names []string
	for _, f := range l.changedFields(found) {
		names = append(names, f[source].Name)
	}
	return names
}

// superseded reports whether the rule's conflict function would keep the target's row rather than the source's.
func (l *layout) superseded(found *look) bool {
	at := l.position(l.conflict.Column)
	if at < 0 || found.seen.differences() != [3]int64{Changed: 1} {
		return false
	}
	ours, theirs := found.unmatched(source).stamp, found.unmatched(target).stamp
	if l.conflict.Function == routing.ConflictOld {
		return ours != theirs
	}
	from, isNumber := new(big.Rat).SetString(ours)
	to, areNumbers := new(big.Rat).SetString(theirs)
	if l.fields[at][source].Class() != inspect.ClassTime && isNumber && areNumbers {
		return to.Cmp(from) > 0
	}
	return theirs > ours
}

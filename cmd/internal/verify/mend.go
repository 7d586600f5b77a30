package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// mend writes the statements for rows that differ for real. A row that the source has changed since gets none.
func (r *Repair) mend(ctx context.Context, conn *sqlconn.Conn, table *layout, different []*look) error {
	m := mender{repair: r, table: table}
	for _, f := range slices.Concat(table.fields, table.ignored) {
		if !f[target].Generated {
			m.writable = append(m.writable, f)
		}
	}
	wanted := map[digest]*look{}
	var suspects []*suspect
	for _, l := range different {
		if len(l.seen[source].without(l.seen[target])) == 0 {
			m.deleteExtras(l, l.seen[target].without(l.seen[source]))
			continue
		}
		wanted[l.key], suspects = l, append(suspects, l.suspect)
	}
	if len(suspects) == 0 {
		return nil
	}

	query := fmt.Sprintf("SELECT %s, %s, %s %s", table.keyDigest(source), table.rowDigest(source),
		joinFields(m.writable, func(f field) string { return f.raw(source) }),
		table.from(source, table.selecting(source, suspects)))
	for row, err := range conn.Rows(ctx, query) {
		if err != nil {
			return source.blame(err)
		}
		if l := wanted[toDigest(row[0])]; l != nil && l.seen[source].count(toDigest(row[1])) > 0 {
			delete(wanted, l.key)
			m.write(l, row[2:])
		}
	}
	return nil
}

// mender writes the statements for one table.
type mender struct {
	repair   *Repair
	table    *layout
	writable []field
}

// write gives the target the source's row, whose raw values are given.
func (m mender) write(l *look, values sqlconn.Row) {
	surplus := l.seen[target].without(l.seen[source])
	if len(surplus) == 0 {
		m.insertMissing(l, values)
		return
	}
	old := surplus[0].digest
	if m.mustReinsert(l) {
		m.repair.moved++
		flag := fmt.Sprintf("@tableroute_%d", m.repair.moved)
		m.repair.add(deletes, "DELETE FROM %s WHERE %s LIMIT 1;\nSET %s = ROW_COUNT();\n",
			m.table.quoted(target), m.asSeen(l, old), flag)
		m.insert(values, flag+" = 1")
	} else {
		m.update(l, old, values)
	}
	m.repair.Rows++
	surplus[0].count--
	m.deleteExtras(l, surplus)
}

// mustReinsert reports whether an UPDATE could meet a unique value that another row has yet to give up.
// Where deleting the row would lose a column that is not compared, the UPDATE is tried all the same.
func (m mender) mustReinsert(l *look) bool {
	compared := len(m.table.fields)
	if m.table.member != "" {
		compared++
	}
	if len(m.table.tables[target].Columns) > compared {
		return false
	}
	changed := m.table.changedColumns(l)
	return slices.ContainsFunc(m.table.tables[target].Indexes, func(index inspect.Index) bool {
		return index.Unique && slices.ContainsFunc(index.Columns, func(column string) bool {
			return column == "" ||
				slices.ContainsFunc(changed, func(name string) bool { return strings.EqualFold(name, column) })
		})
	})
}

// asSeen returns the condition for the target's rows that still have a version.
func (m mender) asSeen(l *look, version digest) string {
	return m.table.restrict(target,
		append(slices.Clip(l.locator), m.table.rowDigest(target)+" = "+version.literal())...)
}

// counting returns a condition that holds while a number of rows meet another. LIMIT makes the server count them
// before it changes any.
func (m mender) counting(condition string, rows int64) string {
	return fmt.Sprintf("(SELECT n FROM (SELECT COUNT(*) AS n FROM %s WHERE %s LIMIT 1) AS seen) = %d",
		m.table.quoted(target), condition, rows)
}

func (m mender) deleteExtras(l *look, surplus rowSet) {
	for _, v := range surplus {
		if v.count == 0 || m.table.allowExtra {
			continue
		}
		condition := m.asSeen(l, v.digest)
		if equal := l.seen[target].count(v.digest); equal > 1 { // Else a second run would take those that should stay.
			condition += " AND " + m.counting(condition, equal)
		}
		m.repair.add(deletes, "DELETE FROM %s WHERE %s LIMIT %d;\n", m.table.quoted(target), condition, v.count)
		m.repair.Rows += v.count
	}
}

func (m mender) insertMissing(l *look, values sqlconn.Row) {
	sameKey := m.table.restrict(target,
		append(slices.Clip(l.locator), m.table.keyDigest(target)+" = "+l.key.literal())...)
	for present := l.seen[target].total(); present < l.seen[source].total(); present++ {
		m.insert(values, m.counting(sameKey, present))
		m.repair.Rows++
	}
}

func (m mender) insert(values sqlconn.Row, condition string) {
	var names, literals []string
	for i, f := range m.writable {
		names, literals = append(names, f.quoted()), append(literals, f.literal(source, values[i]))
	}
	if m.table.member != "" {
		names, literals = append(names, sqltext.Identifier(merged.Column)), append(literals, m.table.member)
	}
	m.store(inserts, values, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM DUAL WHERE %s",
		m.table.quoted(target), strings.Join(names, ", "), strings.Join(literals, ", "), condition))
}

func (m mender) update(l *look, old digest, values sqlconn.Row) {
	var assignments []string
	for i, f := range m.writable {
		if m.table.position(f[source].Name) >= 0 {
			assignments = append(assignments, f.quoted()+" = "+f.literal(source, values[i]))
		}
	}
	for _, c := range m.table.tables[target].Columns {
		if name := sqltext.Identifier(c.Name); c.OnUpdate && m.table.position(c.Name) < 0 {
			assignments = append(assignments, name+" = "+name) // or it would take the time
		}
	}
	m.store(updates, values, fmt.Sprintf("UPDATE %s SET %s WHERE %s LIMIT 1",
		m.table.quoted(target), strings.Join(assignments, ", "), m.asSeen(l, old)))
}

// store adds a statement that writes values. An ENUM's empty error value can be written only outside strict mode.
func (m mender) store(p phase, values sqlconn.Row, statement string) {
	for i, f := range m.writable {
		if f[target].TypeName() == "enum" && values[i] != nil && len(values[i]) == 0 {
			m.repair.add(p, "%s%s;\n%s", lenientMode, statement, strictMode)
			return
		}
	}
	m.repair.add(p, "%s;\n", statement)
}

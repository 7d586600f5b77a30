package debezium

import "strings"

// merge returns few statements that do what the changes do, and each table's last change.
// Tables do not affect each other, since foreign keys are not checked.
func merge(changes []change) (statements []statement, latest []*change) {
	runs := map[*table]*run{}
	var order []*run
	for i := range changes {
		c := &changes[i]
		r := runs[c.table]
		if r == nil {
			r = &run{inserted: map[rowKey]bool{}}
			runs[c.table], order = r, append(order, r)
		}
		r.add(c)
	}
	for _, r := range order {
		r.close()
		statements, latest = append(statements, r.statements...), append(latest, r.latest)
	}
	return statements, latest
}

// run gathers one table's changes into a DELETE followed by an INSERT. Deleting a row earlier
// than its turn changes nothing unless the run inserts that row, and then a new pair begins.
type run struct {
	statements []statement
	latest     *change

	keyColumn string
	removed   []string
	layout    *layout
	rows      []string
	inserted  map[rowKey]bool
}

func (r *run) add(c *change) {
	r.latest = c
	if c.statement.sql != "" {
		r.close()
		r.statements = append(r.statements, c.statement)
	}
	for _, key := range c.remove {
		if r.inserted[key] || r.keyColumn != key.column {
			r.close()
		}
		r.keyColumn, r.removed = key.column, append(r.removed, key.text)
	}
	if c.values == "" {
		return
	}
	if r.layout != c.layout && len(r.rows) > 0 {
		r.close()
	}
	r.layout, r.rows, r.inserted[c.key] = c.layout, append(r.rows, c.values), true
}

func (r *run) close() {
	if len(r.removed) > 0 {
		r.statements = append(r.statements, statement{sql: "DELETE FROM " + quoted(r.latest.table.target) + " WHERE " + anyOf(r.keyColumn, r.removed...)})
	}
	if len(r.rows) > 0 {
		r.statements = append(r.statements, statement{sql: r.layout.insert + "(" + strings.Join(r.rows, "),(") + ")" + r.layout.upsert})
	}
	r.removed, r.rows = r.removed[:0], r.rows[:0]
	clear(r.inserted)
}

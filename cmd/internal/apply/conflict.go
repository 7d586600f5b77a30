package apply

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// The causes in the exceptions table. The first three are NDB Cluster's.
const (
	causeMissing  = "ROW_DOES_NOT_EXIST"
	causeExists   = "ROW_ALREADY_EXISTS"
	causeConflict = "DATA_IN_CONFLICT"
	causeShared   = "TABLE_IS_SHARED"
)

func (p *TablePlan) hasConflictRule() bool { return p.table.policy.Conflict.Function != "" }

// comparesBefore reports whether the conflict rule judges an operation by its before image.
func (p *TablePlan) comparesBefore(op Op) bool {
	switch p.table.policy.Conflict.Function {
	case routing.ConflictOld:
		return op == Update || op == Delete
	case routing.ConflictMax:
		return op == Delete
	}
	return false
}

func (p *TablePlan) findVersion() error {
	if !p.hasConflictRule() {
		return nil
	}
	rule := p.table.policy.Conflict
	p.version = p.field(rule.Column)
	switch {
	case p.version < 0:
		return fmt.Errorf("%w: the rule for %s has conflict = %q, but its rows have no column %s; "+
			"name one that they have",
			ErrRow, p.Source, rule, rule.Column)
	case p.key == nil:
		return fmt.Errorf("%w: the rule for %s has conflict = %q, "+
			"but %s has no key to tell which rows are the same; add one", ErrRow, p.Source, rule, p.Target)
	}
	return nil
}

// verdict is how a change compares with the row that the target has.
type verdict uint8

const (
	noRow verdict = iota
	wins
	loses
)

func isNewToConflictRule(r *row) bool {
	return (r.op == Insert || r.op == Copy) && r.invalid == 0 && r.plan.hasConflictRule()
}

// maxTried bounds the rows that must each be compared because one of them has a key that is taken.
const maxTried = 256

// tryInserts inserts the leading rows with one statement, as most keys are new. If the target refuses that,
// nothing has changed. It returns how many rows it took.
func (w *rowWriter) tryInserts(rows []row) (count int, inserted bool, err error) {
	s, first := w.script, &rows[0]
	if err := cmp.Or(w.flushAll(), s.send()); err != nil {
		return 0, false, err
	}
	s.write(first.plan.insert)
	for ; count < min(len(rows), maxTried); count++ {
		r := &rows[count]
		values := w.batch.bytes(r.values)
		if count > 0 && (r.plan != first.plan || !isNewToConflictRule(r) || !s.hasRoomFor(values)) {
			break
		}
		if count > 0 {
			s.write(",")
		}
		s.text = append(s.text, values...)
	}
	err = cmp.Or(s.add(anyRows(first)), s.send())
	if mysqlerr.IsServerError(err) && !mysqlerr.IsContention(err) {
		return count, false, nil
	}
	return count, err == nil, err
}

// insertNew inserts a row whose key was free. Nothing locks a free key, so another writer may have taken it since.
func (w *rowWriter) insertNew(r *row) error {
	err := cmp.Or(w.alone(r), w.script.send())
	if !mysqlerr.HasCode(err, mysql.ER_DUP_ENTRY) || r.invalid > 0 {
		return err
	}
	if found, failure := w.compare(r, r.newKey); found == noRow {
		return cmp.Or(failure, err) // It clashes on another unique key.
	}
	return w.resolve(r)
}

// resolve applies a change to a table with a conflict rule, or records why not.
// The row is locked from the comparison to the commit.
func (w *rowWriter) resolve(r *row) error {
	if err := w.flushAll(); err != nil {
		return err
	}
	change := *r
	change.idempotent = false
	if r.op == Insert || r.op == Copy {
		change.before, change.oldKey = r.after, r.newKey
	}
	found, err := w.compare(&change, change.oldKey)
	if err != nil {
		return err
	}
	function := r.table.policy.Conflict.Function
	switch {
	case r.op == Update && found == noRow && function == routing.ConflictMax && r.whole:
		// Had it come before the delete, the delete would have lost. So the order of arrival does not matter.
		change.op, change.event, change.cascade = Insert, "", nil
		return w.resolve(&change)
	case r.op == Update && found == wins && !r.newKey.absent() && !w.batch.sameText(r.oldKey, r.newKey):
		return w.resolveMove(&change)
	case r.op == Update || r.op == Delete:
		if found != wins {
			return w.reject(r, change.oldKey, [...]string{noRow: causeMissing, loses: causeConflict}[found])
		}
	case found == loses && function == routing.ConflictOld:
		return w.reject(r, r.newKey, causeExists)
	case found == loses:
		return w.reject(r, r.newKey, causeConflict)
	case found == noRow:
		return w.insertNew(&change)
	default:
		change.op, change.event = Update, r.table.history.eventFor(&Change{Op: Update, Replaces: true})
	}
	return w.alone(&change)
}

// resolveMove applies an update that changes the key, unless another row has the new one.
func (w *rowWriter) resolveMove(r *row) error {
	query := []byte("SELECT 1 FROM " + r.table.quoted + " WHERE ")
	query = append(w.batch.appendKey(query, r.plan, r.newKey), " AND NOT ("...)
	query = append(w.batch.appendKey(query, r.plan, r.oldKey), ") FOR UPDATE"...)
	taken, err := w.script.query(r, string(query))
	switch {
	case err != nil:
		return err
	case len(taken) > 0:
		return w.reject(r, r.newKey, causeExists)
	}
	return w.alone(r)
}

func (w *rowWriter) compare(r *row, key span) (verdict, error) {
	p, rule := r.plan, r.table.policy.Conflict
	column, image := p.columns[p.version].quoted, r.after
	if p.comparesBefore(r.op) || r.op == Delete {
		image = r.before
	}
	version := w.batch.bytes(w.batch.cells[image+p.version])
	test := fmt.Sprintf("%[1]s<%[2]s OR %[1]s IS NULL AND %[2]s IS NOT NULL", column, version)
	switch {
	case r.op == Delete && rule.Function == routing.ConflictMaxDeleteWin && !key.absent():
		test = "TRUE"
	case len(version) == 0 || key.absent():
		return noRow, blame(r, fmt.Errorf("the change lacks its key or %s, which conflict = %q compares; "+
			"set binlog_row_image=FULL on the source", rule.Column, rule))
	case p.comparesBefore(r.op):
		test = fmt.Sprintf("%s<=>%s", column, version)
	case rule.Function == routing.ConflictOld:
		test = "FALSE"
	}
	query := w.batch.appendKey([]byte("SELECT "+test+" FROM "+r.table.quoted+" WHERE "), p, key)
	rows, err := w.script.query(r, string(query)+" FOR UPDATE")
	switch {
	case len(rows) == 0:
		return noRow, err
	case rows[0][0] == "1":
		return wins, nil
	}
	return loses, nil
}

// reject records a change in the exceptions table, with its key and its image as SQL.
func (w *rowWriter) reject(r *row, key span, cause string) error {
	image := r.after
	if r.op == Delete {
		image = r.before
	}
	var assignments []string
	for i, c := range r.plan.columns {
		if cell := w.batch.cells[image+i]; !cell.absent() {
			assignments = append(assignments, c.quoted+"="+string(w.batch.bytes(cell)))
		}
	}
	w.script.rejections++
	return w.script.statement(r, exception{w.origin, r.at, r.table.source, r.table.target, string(r.op.event()),
		string(w.batch.appendKey(nil, r.plan, key)), cause, strings.Join(assignments, ", ")}.insert(w.exceptions))
}

// exception is a row of the exceptions table.
type exception struct {
	origin                       string
	at                           Position
	source, target               routing.Name
	operation, key, cause, image string
}

func (e exception) insert(table string) string {
	statement := fmt.Appendf(nil, "INSERT INTO %s VALUES (NULL,%d,UTC_TIMESTAMP(6)", table, statusFormat)
	for _, text := range []string{
		e.origin, e.at.String(), e.source.Schema, e.source.Table, e.target.Schema, e.target.Table,
		e.operation, e.key, e.cause, e.image,
	} {
		statement = appendQuoted(append(statement, ','), escapeInvalid(text))
	}
	return string(statement) + ")"
}

// escapeInvalid writes each byte that is not part of UTF-8 as \xNN.
func escapeInvalid(text string) (out []byte) {
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, `\x%02X`, text[0])
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

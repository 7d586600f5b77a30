package apply

// rowWriter writes a batch's changes as few statements that leave the tables as the changes would.
//
// A change that gives a whole row and its key joins its table's group, which keeps only each key's last image.
// Any other is written by itself, after its table's group. Tables do not affect each other, since foreign keys
// are not checked; a change that must cascade is written after every group.
type rowWriter struct {
	script     *script
	origin     string
	exceptions string // the quoted name of that table

	batch  *batch
	groups []*group // those that may hold changes, in the order of their first
}

// write leaves its last statements in the script. With oneByOne, it sends each change before it looks at the next.
func (w *rowWriter) write(b *batch, rows []row, oneByOne bool) error {
	w.batch = b
	defer w.discard()
	for i, tried := 0, 0; i < len(rows); i++ {
		if i >= tried && isNewToConflictRule(&rows[i]) {
			count, inserted, err := w.tryInserts(rows[i:])
			if err != nil {
				return err
			}
			tried = i + count
			if inserted {
				i = tried - 1
				continue
			}
		}
		err := w.add(&rows[i])
		if err == nil && oneByOne {
			err = w.flushAll()
		}
		if err != nil {
			return err
		}
	}
	return w.flushAll()
}

func (w *rowWriter) add(r *row) error {
	switch {
	case r.op == opSQL:
		if err := w.flushAll(); err != nil {
			return err
		}
		w.script.text = append(w.script.text, w.batch.bytes(r.values)...)
		return w.script.add(anyRows(r))
	case r.plan.hasConflictRule():
		return w.resolve(r)
	case r.cascade != nil:
		if err := w.flushAll(); err != nil {
			return err
		}
	case w.joins(r):
		return w.join(r)
	default:
		if err := w.flush(&r.table.pending); err != nil {
			return err
		}
	}
	return w.alone(r)
}

// joins reports whether a change can be written as the removal of one key and the making of a row.
func (w *rowWriter) joins(r *row) bool {
	switch {
	case r.invalid > 0:
		return false
	case r.op == Delete:
		return !r.oldKey.absent()
	case r.op != Update:
		return true
	case !r.whole || r.oldKey.absent() || r.newKey.absent():
		return false
	}
	// Columns that the source does not give must keep their values, which only an upsert leaves alone.
	return r.plan.complete || r.idempotent && r.plan.upsert != "" && w.batch.sameText(r.oldKey, r.newKey)
}

// alone writes one change as one statement.
func (w *rowWriter) alone(r *row) error {
	if r.event != "" {
		if err := w.keepRow(r); err != nil {
			return err
		}
	}
	settings := ""
	if r.invalid > 0 {
		settings = ",sql_mode='" + laxMode + "'"
	}
	if r.cascade != nil {
		if err := w.beforeCascade(r); err != nil {
			return err
		}
		settings += ",foreign_key_checks=1"
	}
	if settings == "" {
		return w.statement(r)
	}
	return w.script.under(r, settings[1:], func() error { return w.statement(r) })
}

func (w *rowWriter) statement(r *row) error {
	s, b := w.script, w.batch
	expected := oneRow(r)
	switch {
	case r.op == Delete:
		s.write("DELETE FROM ", r.table.quoted)
		s.text = b.appendMatch(s.text, r)
		if r.idempotent && !r.oldKey.absent() {
			expected.least = 0
		}
	case r.op != Update:
		return w.insertAlone(r)
	case r.idempotent && r.whole && r.plan.complete && !r.oldKey.absent():
		return w.updateOrInsert(r)
	default:
		w.writeUpdate(r, false)
		s.text = b.appendMatch(s.text, r)
	}
	return s.addRow(expected)
}

func (w *rowWriter) updateOrInsert(r *row) error {
	s := w.script
	found, err := s.query(r, string(w.batch.appendMatch([]byte("SELECT 1 FROM "+r.table.quoted), r))+" FOR UPDATE")
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return w.insertAlone(r)
	}
	strict := *r
	strict.idempotent = false
	return w.statement(&strict)
}

func (w *rowWriter) insertAlone(r *row) error {
	s := w.script
	if r.idempotent && !r.newKey.absent() {
		s.write("DELETE FROM ", r.table.quoted, " WHERE ", r.table.own)
		s.text = w.batch.appendKey(s.text, r.plan, r.newKey)
		if err := s.add(anyRows(r)); err != nil {
			return err
		}
	}
	s.write(r.plan.insert)
	s.text = append(s.text, w.batch.bytes(r.values)...)
	return s.addRow(oneRow(r))
}

// writeUpdate writes an UPDATE up to its condition. With anew, absent values are defaults, as in an INSERT.
func (w *rowWriter) writeUpdate(r *row, anew bool) {
	s := w.script
	s.write("UPDATE ", r.table.quoted)
	separator := " SET "
	for i := range r.plan.columns {
		c, cell := &r.plan.columns[i], w.batch.cells[r.after+i]
		switch {
		case c.Generated:
			continue
		case !cell.absent():
			s.write(separator, c.quoted, "=")
			s.text = append(s.text, w.batch.bytes(cell)...)
		case anew:
			s.write(separator, c.quoted, "=", c.absent)
		case c.OnUpdate:
			s.write(separator, c.quoted, "=", c.quoted) // or it would get the target's time
		default:
			continue
		}
		separator = ","
	}
	if separator != "," {
		name := r.plan.writable()
		s.write(separator, name, "=", name) // The row must still be there.
	}
}

func (p *TablePlan) writable() string {
	for _, c := range p.columns {
		if !c.Generated {
			return c.quoted
		}
	}
	return p.columns[0].quoted
}

func (w *rowWriter) flushAll() error {
	for _, g := range w.groups {
		if err := w.flush(g); err != nil {
			return err
		}
	}
	w.discard()
	return nil
}

func (w *rowWriter) discard() {
	for _, g := range w.groups {
		g.release()
	}
	w.groups = w.groups[:0]
}

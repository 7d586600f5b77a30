package snapshot

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// worker is a connection to each side.
type worker struct {
	reader *reader
	loader *apply.Writer // nil until its first task
	target *sqlconn.Conn // nil until it must read the target's rows
	// failure has made it useless. Later tasks get that, and not what follows from it, such as a lost connection.
	failure error
}

// pool lends workers to tasks, in the order in which those ask.
type pool struct {
	lifetime context.Context // of the loaders, which outlive the tasks that open them
	writer   *apply.Writer
	idle     chan *worker
}

func newPool(ctx context.Context, w *apply.Writer, readers []*reader) *pool {
	p := &pool{lifetime: ctx, writer: w, idle: make(chan *worker, len(readers))}
	for _, r := range readers {
		p.idle <- &worker{reader: r}
	}
	return p
}

func (p *pool) use(ctx context.Context, task func(*worker) error) (err error) {
	var w *worker
	select {
	case w = <-p.idle:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { p.idle <- w }()
	if w.failure != nil {
		return w.failure
	}
	if w.loader == nil {
		if w.loader, err = p.writer.Loader(p.lifetime); err != nil {
			return err
		}
	}
	err = task(w)
	if !isSurvivable(err) {
		w.failure = err
	}
	return err
}

// close is for when no task runs.
func (p *pool) close() {
	close(p.idle)
	for w := range p.idle {
		if w.loader != nil {
			_ = w.loader.Close() // Each task has waited for its own commit.
		}
		if w.target != nil {
			w.target.Close()
		}
	}
}

func (w *worker) nextRange(ctx context.Context, table *Table, after inspect.Bound, rows int,
) (span inspect.Range, err error) {
	err = w.reader.read(ctx, table.Name, func() (err error) {
		span, err = table.RangeKey().Next(table.Name, after, rows, w.reader.Bind(ctx))
		return err
	})
	return span, err
}

// read returns the digest of a range's rows on the source, and calls use with each of them and its hash.
func (w *worker) read(ctx context.Context, table *Table, span inspect.Range, use func(sqlconn.Row, uint64) error,
) (sum digest, err error) {
	var h hasher
	query := "SELECT " + selectList(table) + " FROM " + sqltext.Qualified(table.Name.Schema, table.Name.Table)
	if key := table.RangeKey(); len(key) > 0 {
		query += " WHERE " + key.Condition(span) + " ORDER BY " + keyList(key, "%s")
	}
	err = w.reader.read(ctx, table.Name, func() error {
		for row, err := range w.reader.Rows(ctx, query) {
			if err != nil {
				return err
			}
			hash := h.hash(row)
			sum.Rows, sum.Sum = sum.Rows+1, sum.Sum+hash
			if err := use(row, hash); err != nil {
				return err
			}
		}
		return nil
	})
	return sum, err
}

type hasher struct {
	digest  xxhash.Digest
	lengths []byte
}

func (h *hasher) hash(row sqlconn.Row) uint64 {
	h.digest.Reset()
	h.lengths = h.lengths[:0]
	for _, value := range row {
		length := int64(len(value))
		if value == nil {
			length = -1
		}
		h.lengths = binary.AppendVarint(h.lengths, length)
		_, _ = h.digest.Write(value) // A hash takes everything.
	}
	_, _ = h.digest.Write(h.lengths)
	return h.digest.Sum64()
}

// copiedColumns leaves out those that the target computes, unless they may be needed to tell rows apart.
func copiedColumns(table *Table) []inspect.Column {
	return slices.DeleteFunc(slices.Clone(table.Columns), func(column inspect.Column) bool {
		inKey := func(key inspect.Index) bool { return slices.Contains(key.Columns, column.Name) }
		return column.Generated && !slices.ContainsFunc(table.Keys(), inKey)
	})
}

func selectList(table *Table) string {
	var values []string
	for _, column := range copiedColumns(table) {
		values = append(values, fmt.Sprintf(formOf(column).expression(), sqltext.Identifier(column.Name)))
	}
	return strings.Join(values, ",")
}

func keyList(key inspect.RangeKey, format string) string {
	values := make([]string, len(key))
	for i, column := range key {
		values[i] = fmt.Sprintf(format, sqltext.Identifier(column.Name))
	}
	return strings.Join(values, ",")
}

// form is how a column's values are read.
type form uint8

const (
	formText form = iota
	formBytes
	formNumber
	formFloat
	formBit
	formMembers
	formTime
	formJSON
)

func formOf(column inspect.Column) form {
	switch column.TypeName() {
	case "enum", "set":
		return formMembers
	case "bit", "year":
		return formBit
	case "json":
		return formJSON
	case "uuid", "inet4", "inet6":
		return formText
	}
	switch {
	case column.Class() == inspect.ClassNumber:
		return formNumber
	case column.Class() == inspect.ClassFloat:
		return formFloat
	case column.Class() == inspect.ClassTime:
		return formTime
	case column.Collation == "":
		return formBytes
	}
	return formText
}

// expression selects a value exactly: a server prints only six digits of a FLOAT, and a label may stand for two
// members.
func (f form) expression() string {
	switch f {
	case formFloat:
		return "%s+0e0"
	case formBit, formMembers:
		return "CAST(%s AS UNSIGNED)"
	default:
		return "%s"
	}
}

// sink writes the rows that selectList gives.
type sink struct {
	loader   *apply.Writer
	progress *Progress
	fields   []sourcedef.Field
	forms    []form
	change   apply.Change
}

func newSink(loader *apply.Writer, table *Table, progress *Progress) (*sink, error) {
	plan, fields, err := sourcedef.Plan(loader, table.Name, copiedColumns(table))
	if err != nil {
		return nil, err
	}
	s := &sink{loader: loader, progress: progress, fields: fields, change: apply.Change{
		Plan: plan, Op: apply.Copy, After: make([]apply.Value, len(fields)),
		At: apply.Position{Log: table.Name.String()},
	}}
	_, target, err := loader.Describe(table.Name)
	for _, field := range fields {
		f := formOf(field.Column)
		if f == formText && table.Sharing != routing.ByKey && takesBytes(target, field.Column) {
			f = formBytes
		}
		s.forms = append(s.forms, f)
	}
	return s, err
}

// takesBytes reports whether a column's text can be written as bytes, which spares the server counting and converting
// its characters. It must be stored just as on the source, and never be compared, as that of a unique key may be.
func takesBytes(target inspect.Table, column inspect.Column) bool {
	at := target.Position(column.Name)
	if at < 0 || column.Collation == "" {
		return false
	}
	there := target.Columns[at]
	inKey := func(index inspect.Index) bool { return index.Unique && slices.Contains(index.Columns, there.Name) }
	return there.Type == column.Type && there.Charset() == column.Charset() &&
		!slices.ContainsFunc(target.Indexes, inKey)
}

func (s *sink) add(row sqlconn.Row) (err error) {
	for i, text := range row {
		if s.change.After[i], err = s.value(i, text); err != nil {
			return fmt.Errorf("%s, column %s: %w", s.change.Plan.Source, s.fields[i].Name, err)
		}
	}
	s.progress.copied.Add(1)
	s.change.At.Offset++
	return s.loader.Add(&s.change)
}

func (s *sink) value(i int, text []byte) (apply.Value, error) {
	if text == nil {
		return apply.Null(), nil
	}
	switch s.forms[i] {
	case formBytes:
		return apply.Bytes(text), nil
	case formNumber:
		return apply.Decimal(text), nil
	case formTime:
		return apply.Temporal(text), nil
	case formJSON:
		return s.fields[i].JSON(text), nil
	case formFloat:
		f, err := strconv.ParseFloat(string(text), 64)
		return apply.Float(f), err
	case formBit, formMembers:
		n, err := strconv.ParseUint(string(text), 10, 64)
		if err != nil || s.forms[i] == formBit {
			return apply.Uint(n), err
		}
		return s.fields[i].Members(n)
	default:
		return apply.Text(text), nil
	}
}

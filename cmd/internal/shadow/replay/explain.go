package replay

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/clock"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

const (
	explainInterval = 2 * time.Second
	explainPrefix   = "EXPLAIN FORMAT=TRADITIONAL "
	// These bound the statements that are kept in case their shapes turn out slower.
	maxExamples     = 1000
	maxExampleBytes = 8 << 10
	// maxShownBytes bounds a sample statement or value in the report.
	maxShownBytes = 2000
)

// explainer asks both sides for the plans of the shapes that got slower.
type explainer struct {
	replayer *Replayer

	explaining sync.Mutex
	mu         sync.Mutex
	examples   map[string]*example // by shape; nil once it is explained
}

// example is a statement that took longer on the shadow.
type example struct {
	client  record.Client
	rules   *Rules
	schema  requestLog
	text    []byte
	execute []byte // the COM_STMT_EXECUTE, if it was prepared
	shown   *report.Example
}

func (e *explainer) offer(t *task, s *step) {
	r := s.request
	if s.answer.Elapsed < r.Outcome.Elapsed*3/2 || len(r.Command)+len(s.text) > maxExampleBytes || !isExplainable(s) {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, known := e.examples[r.Statement.Shape]; known || len(e.examples) >= maxExamples {
		return
	}
	x := &example{
		client: t.unit.Client, rules: t.rules, text: slices.Clone(s.text),
		schema: t.before.Log.without(func(r *record.Request) bool { return !changesSchema(r) }),
	}
	if r.Command[0] == mysql.COM_STMT_EXECUTE {
		x.execute = slices.Clone(r.Command)
	}
	if e.replayer.options.Samples {
		x.shown = exampleOf(s)
	}
	e.examples[r.Statement.Shape] = x
}

// isExplainable leaves out all that could write, since a server may run a function in order to make a plan.
func isExplainable(s *step) bool {
	statement := s.request.Statement
	calls := slices.ContainsFunc(statement.Uses, func(use profile.Use) bool { return use.Kind != routing.KindTable })
	switch statement.Verb {
	case "SELECT":
		return len(s.Accesses) > 0 && !s.Writes() && s.request.LongData == nil
	case "UPDATE", "DELETE":
		return !calls && !s.Unknown && s.request.LongData == nil
	}
	return false
}

func (e *explainer) run(ctx context.Context) {
	for clock.Sleep(ctx, explainInterval) == nil {
		e.explainSlower(ctx)
	}
}

func (e *explainer) explainSlower(ctx context.Context) {
	e.explaining.Lock()
	defer e.explaining.Unlock()
	r := e.replayer
	for _, shape := range r.options.Report.Document(report.State{}).SlowerShapes() {
		x := e.take(shape.Shape)
		if x == nil || ctx.Err() != nil {
			continue
		}
		shadow := x.rules.shadow
		if r.SameServer() {
			shadow.options = x.rules.fenced
		}
		plans := report.Plans{Shadow: e.plan(ctx, shadow, x)}
		if x.rules.primary.options != nil {
			plans.Target = e.plan(ctx, x.rules.primary, x)
		}
		r.options.Report.Explain(shape.Shape, plans, x.shown)
	}
}

func (e *explainer) take(shape string) *example {
	e.mu.Lock()
	defer e.mu.Unlock()
	x := e.examples[shape]
	if x != nil {
		e.examples[shape] = nil
	}
	return x
}

// plan returns nil if the server gives none.
func (e *explainer) plan(ctx context.Context, on route, x *example) []string {
	ctx, cancel := context.WithTimeout(ctx, e.replayer.options.Timeout)
	defer cancel()
	l, err := dial(ctx, on, x.client)
	if err != nil {
		return nil
	}
	defer l.close()
	requests, text := slices.Clone(x.schema), append([]byte(explainPrefix), x.text...)
	if x.execute == nil {
		requests = append(requests, &record.Request{Command: append(wire.QueryPrefix(0), text...)})
	} else {
		id, _ := wire.ParseStatementID(x.execute)
		requests = append(requests,
			&record.Request{Command: append([]byte{mysql.COM_STMT_PREPARE}, text...), Prepared: wire.PrepareOK{ID: id}},
			&record.Request{Command: x.execute})
	}
	var a answer
	var rows table
	for _, r := range requests {
		rows = table{binary: x.execute != nil}
		a, err = l.send(r, &rows)
		if err != nil || a.Error != 0 {
			return nil
		}
	}
	var lines []string
	for _, row := range rows.rows {
		lines = append(lines, planLine(a.columns, row))
	}
	return lines
}

var accessTypes = map[string]string{
	"ALL": "full scan", "index": "full scan", "range": "range", "ref": "look-up",
	"eq_ref": "unique look-up", "const": "unique look-up", "": "no rows are read",
}

// planLine keeps what says how a table is read. The estimates would differ between any two servers.
func planLine(columns []column, row []string) string {
	field := func(name string) string {
		at := slices.IndexFunc(columns, func(c column) bool { return strings.EqualFold(c.name, name) })
		if at < 0 {
			return ""
		}
		return row[at]
	}
	line, known := accessTypes[field("type")]
	if !known {
		line = field("type")
	}
	if table := field("table"); table != "" {
		line = table + ": " + line
	}
	if key := field("key"); key != "" {
		line += ", index " + key
	}
	for _, extra := range []string{"filesort", "temporary", "join buffer"} {
		if strings.Contains(field("Extra"), "Using "+extra) {
			line += ", " + extra
		}
	}
	return line
}

func exampleOf(s *step) *report.Example {
	x := &report.Example{Statement: shown(s.text), Message: shown([]byte(s.answer.message))}
	for _, v := range s.parameters {
		x.Parameters = append(x.Parameters, shownValue(v))
	}
	return x
}

func shown(text []byte) string {
	if len(text) > maxShownBytes {
		return shown(text[:maxShownBytes]) + "…"
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

func shownValue(v wire.Value) string {
	n, isInteger := v.Integer()
	switch {
	case v.Data == nil:
		return "NULL"
	case isInteger:
		return strconv.FormatInt(n, 10)
	case v.Type == mysql.MYSQL_TYPE_DOUBLE:
		return fmt.Sprint(math.Float64frombits(binary.LittleEndian.Uint64(v.Data)))
	case v.Type == mysql.MYSQL_TYPE_FLOAT:
		return fmt.Sprint(math.Float32frombits(binary.LittleEndian.Uint32(v.Data)))
	case wire.IsTemporal(v.Type) && v.Type != mysql.MYSQL_TYPE_TIME:
		if text, err := mysql.FormatBinaryDateTime(len(v.Data), v.Data); err == nil {
			return "'" + string(text) + "'"
		}
	case !wire.IsInteger(v.Type) && v.Type != mysql.MYSQL_TYPE_TIME && utf8.Valid(v.Data):
		return "'" + shown(v.Data) + "'"
	}
	return fmt.Sprintf("x'%.*x'", maxShownBytes/2, v.Data)
}

package replay

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/footprint"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
)

var (
	// dataErrors depend on which rows a statement finds.
	dataErrors = []uint16{
		mysql.ER_DUP_ENTRY, mysql.ER_DUP_KEY, mysql.ER_DUP_ENTRY_WITH_KEY_NAME, mysql.ER_DUP_UNIQUE,
		mysql.ER_NO_REFERENCED_ROW, mysql.ER_NO_REFERENCED_ROW_2, mysql.ER_ROW_IS_REFERENCED,
		mysql.ER_ROW_IS_REFERENCED_2, mysql.ER_SUBQUERY_NO_1_ROW, mysql.ER_TOO_MANY_ROWS, mysql.ER_SP_FETCH_NO_DATA,
		mysql.ER_SIGNAL_EXCEPTION, mysql.ER_DATA_OUT_OF_RANGE,
	}
	// The sum of floating-point numbers depends on the order in which they are added.
	sumsUp    = regexp.MustCompile(`(?i)\b(SUM|AVG|STD\w*|VAR\w*)\s*\(`)
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// judge decides which findings are differences, and puts tasks in the report. It belongs to the scheduler.
type judge struct {
	options   *Options
	progress  *Progress
	explainer *explainer
	history   history
}

func isWrite(mode footprint.Mode) bool { return mode == footprint.Write }
func isInput(mode footprint.Mode) bool { return mode == footprint.Use }

// foresee takes a task before it runs. It finds the steps that earlier tasks dispute, and notes the task's writes.
func (j *judge) foresee(t *task) {
	isUnanswered := slices.ContainsFunc(t.unit.Requests, func(r record.Request) bool {
		return r.Flags.Has(record.Unanswered)
	})
	for i := range t.steps {
		s := &t.steps[i]
		if s.request.Statement == nil {
			continue
		}
		s.disputed = t.after.ReadsDirty || t.resumed || j.history.disputesStep(t, s)
		if !s.Writes() || s.request.Outcome.Error != 0 && !s.Irreversible {
			continue
		}
		s.unordered = s.disputed && t.unit.SelfCommitted && j.history.disputesAny(t, s, isWrite)
		if isUnanswered || j.options.ReadsOnly || !t.unit.Aborted && j.isInexact(t, s) {
			j.progress.Inexact.addWrites(s)
		} else if j.isStamped(s) {
			j.progress.Stamped.addWrites(s)
		}
		j.remember(t, s)
	}
}

// isInexact reports whether a write may leave other values on the shadow, although it succeeds there.
func (j *judge) isInexact(t *task, s *step) bool {
	inexact := &j.progress.Inexact
	if s.request.Statement.Has(profile.Defines) { // which may rename such rows
		return s.Chance || inexact.touches(s, anyMode)
	}
	return s.Chance || s.unordered && !s.OnlyAdds || s.disputed && s.MakesIDs ||
		inexact.touches(s, isInput) || s.disputed && j.history.disputesAny(t, s, isInput)
}

func (j *judge) isStamped(s *step) bool {
	if statement := s.request.Statement; statement.Has(profile.Defines) {
		return statement.Has(profile.ReadsClock) && statement.Verb == "ALTER" || j.progress.Stamped.touches(s, anyMode)
	}
	return s.ReadsClock || s.Stamps || j.progress.Stamped.touches(s, isInput)
}

func (j *judge) remember(t *task, s *step) {
	if s.Unknown {
		j.history.add(t, anyTable, footprint.All)
	}
	for _, a := range s.Accesses {
		if a.Mode == footprint.Write {
			j.history.add(t, a.Table, a.Rows)
		}
	}
}

// needs returns the time up to which all writes must be known before a task can be judged.
func (j *judge) needs(t *task) (until record.Time) {
	for i := range t.steps {
		switch s := &t.steps[i]; {
		case s.finding.kind == report.None || s.disputed:
		case j.options.ReadsOnly: // the shadow may have got any write that was made before it answered
			until = max(until, s.answeredAt)
		default:
			until = max(until, s.request.Answered())
		}
	}
	return until
}

// report counts a finished task. isSettled says whether the writes that it needs are known.
func (j *judge) report(t *task, isSettled bool) {
	for i := range t.steps {
		s := &t.steps[i]
		if t.inDoubt {
			j.progress.Inexact.addWrites(s)
		}
		switch r := s.request; {
		case r.Flags.Has(record.Own):
		case s.skip != record.NotSkipped:
			j.options.Report.Skip(s.skip.String())
		case r.Statement == nil:
		case r.Flags.Has(record.Unanswered):
			j.add(s, report.Sample{Difference: report.Unknown})
		case s.answered || s.timedOut:
			j.add(s, j.sample(t, s, isSettled))
			j.explainer.offer(t, s)
		}
	}
}

func (j *judge) sample(t *task, s *step, isSettled bool) report.Sample {
	a := &s.answer
	sample := report.Sample{Unordered: s.unordered, Shadow: report.Outcome{
		Error: a.Error, Refusal: a.refusal, AffectedRows: a.AffectedRows, Rows: a.Digest.Rows, Elapsed: a.Elapsed,
	}}
	if s.finding.kind == report.None {
		return sample
	}
	sample.Doubt = j.doubt(t, s, isSettled)
	if sample.Doubt != report.NoDoubt {
		if !t.unit.Aborted {
			j.progress.Inexact.addWrites(s)
		}
		return sample
	}
	sample.Difference = s.finding.kind
	for _, c := range s.finding.columns {
		if j.options.Samples || isFreeOfValues(c.name, s.request.Statement.Shape) {
			sample.Columns = append(sample.Columns, c.name)
		}
	}
	if j.options.Samples {
		sample.Example = exampleOf(s)
	}
	return sample
}

// isFreeOfValues reports whether a column's name is known to be a name. One that has none is named after its text.
func isFreeOfValues(name, shape string) bool {
	return strings.Contains(shape, name) || strings.Contains(shape, "*") && plainName.MatchString(name) &&
		!strings.Contains(shape[:max(0, strings.Index(strings.ToUpper(shape), "FROM"))], "?")
}

// doubt returns what else than the shadow may explain a finding.
func (j *judge) doubt(t *task, s *step, isSettled bool) report.Doubt {
	f, statement := s.finding, s.request.Statement
	dependsOnRows := f.kind != report.ErrorNumber ||
		slices.Contains(dataErrors, s.answer.Error) || slices.Contains(dataErrors, s.request.Outcome.Error)
	isInexact := j.progress.Inexact.touches(s, anyMode)
	switch {
	case t.unit.Aborted:
		return report.Concurrent
	case f.kind == report.Refused || f.kind == report.Timeout:
		return report.NoDoubt
	case !dependsOnRows && j.options.ReadsOnly && isInexact:
		return report.Inherited
	case !dependsOnRows && (t.resumed || j.history.disputesSchema(t, s)):
		return report.Concurrent
	case !dependsOnRows:
		return report.NoDoubt
	case s.Chance, s.ReadsClock, s.Stamps && f.kind != report.ErrorNumber && !record.ChangesRows(statement),
		s.Unknown && !statement.Has(profile.Defines), statement.Has(profile.LooksBack),
		f.isOnlyIn(wire.IsFloat) && sumsUp.MatchString(statement.Shape):
		return report.Chance
	case s.disputed || !isSettled || j.history.disputesStep(t, s):
		return report.Concurrent
	case isInexact, f.isOnlyIn(mayHoldTime) && j.progress.Stamped.touches(s, anyMode):
		return report.Inherited
	case f.open:
		return report.Ties
	}
	return report.NoDoubt
}

func (j *judge) add(s *step, sample report.Sample) {
	r := s.request
	sample.At = r.Sent.Wall()
	sample.Target = report.Outcome{
		Error: r.Outcome.Error, AffectedRows: r.Outcome.AffectedRows, Rows: r.Outcome.Digest.Rows,
		Elapsed: r.Outcome.Elapsed,
	}
	if j.options.Report.Add(r.Statement.Shape, sample) {
		j.options.Logger.Warn("the shadow's outcome differs; later ones of this shape are only counted",
			zap.String("kind", string(sample.Difference)), zap.String("shape", r.Statement.Shape),
			zap.Uint16("target_error", sample.Target.Error), zap.Uint16("shadow_error", sample.Shadow.Error),
			zap.String("refusal", sample.Shadow.Refusal))
	}
}

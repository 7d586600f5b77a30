package binlog

import (
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/dump"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

const wantRows = "set binlog_format=ROW on the source and in its sessions"

// statementSource gives the writer the statements of a transaction.
type statementSource struct {
	origin   *sourcedef.Origin
	writer   *apply.Writer
	progress *Progress
	reader   *sourcedef.Reader
	tracker  *sourcedef.Tracker
	sessions sessions

	transaction *dump.Transaction
	steps       int      // its DDL statements so far
	values      []string // assignments for the next statement
	unsaved     []routing.Name
}

func newStatementSource(o *sourcedef.Origin, w *apply.Writer, c *sourcedef.Catalog, p *Progress) *statementSource {
	return &statementSource{
		origin: o, writer: w, progress: p,
		reader: o.NewReader(), tracker: sourcedef.NewTracker(o, c), sessions: sessions{origin: o, target: w.Query},
	}
}

func (s *statementSource) close() {
	s.tracker.Close()
	s.sessions.close()
}

func (s *statementSource) begin(t *dump.Transaction) { s.transaction, s.steps, s.values = t, 0, nil }

// takeCheckpoints returns what stores the definitions that have changed since the last call.
func (s *statementSource) takeCheckpoints() []apply.Checkpoint {
	names := s.unsaved
	s.unsaved = nil
	return s.tracker.Checkpoints(s.origin, s.writer, names)
}

// note takes a value that the next statement used. A statement that needs any other is not Repeatable.
func (s *statementSource) note(event dump.Event) (err error) {
	defer dump.Recover(&err, event)
	var value replication.IntVarEvent
	if event.Type() == replication.INTVAR_EVENT && value.Decode(event.Body()) == nil &&
		value.Type == replication.INSERT_ID {
		s.values = append(s.values, fmt.Sprintf("insert_id=%d", value.Value))
	}
	return nil
}

// logged is a statement in the log, and what it is about.
type logged struct {
	dump.Query
	kind     dialect.Statement
	analysis rewrite.Analysis
}

func readStatement(reader *sourcedef.Reader, event dump.Event) (logged, error) {
	query, err := event.Query()
	if err != nil {
		return logged{}, err
	}
	l := logged{Query: query, kind: dialect.Read(query.SQL, query.SQLMode)}
	l.analysis, err = reader.Analyze(l.SQL, l.context())
	return l, err
}

func (l logged) context() rewrite.Context {
	return rewrite.Context{Schema: l.Schema, SQLMode: l.SQLMode, Collation: l.Client}
}

// upkeep holds the verbs that change no definition and no row that is followed.
var upkeep = []string{"ANALYZE", "OPTIMIZE", "REPAIR", "FLUSH"}

// concerns reports whether a statement may change something that is followed.
func (l logged) concerns(o *sourcedef.Origin) bool {
	names := slices.Concat(l.analysis.Names, l.analysis.Writes)
	switch {
	case l.Tentative, l.kind.Subject == dialect.TemporaryTable, slices.Contains(upkeep, l.kind.Verb):
		return false
	case len(names) > 0:
		return slices.ContainsFunc(names, func(name routing.Name) bool { return o.HoldsData(name.Schema) })
	}
	return true
}

// changesRows reports whether it is a statement for which a log in row format has rows.
func (l logged) changesRows() bool {
	return !l.analysis.Defines && (len(l.analysis.Writes) > 0 || slices.Contains([]string{"SELECT", "DO"}, l.kind.Verb))
}

func (s *statementSource) run(ctx context.Context, event dump.Event) error {
	defer func() { s.values = nil }()
	l, err := readStatement(s.reader, event)
	switch {
	case err != nil || !l.concerns(s.origin):
		return err
	case l.changesRows():
		return s.execute(ctx, l)
	case l.analysis.Skipped:
	case l.ErrorCode != 0:
		return fmt.Errorf("%w: the %s statement failed on the source with error %d after a part of its work",
			apply.ErrDDL, l.kind.Verb, l.ErrorCode)
	case l.kind.HidesRows():
		return fmt.Errorf("%w: the %s statement brings or removes rows that the log does not have", apply.ErrDDL,
			l.kind.Verb)
	}
	s.progress.Triggers = s.progress.Triggers || l.analysis.Automatic
	var before inspect.Table
	if len(l.analysis.Names) > 0 && s.tracker.Tables[l.analysis.Names[0]] != nil {
		before = s.tracker.Tables[l.analysis.Names[0]].Table
	}
	for _, sql := range s.origin.Pair.Translate(dialect.Read(l.standalone(), l.SQLMode), before) {
		if err := s.define(ctx, l, sql); err != nil {
			return err
		}
	}
	return nil
}

func (l logged) standalone() string {
	if l.analysis.Defines {
		return l.analysis.SQL
	}
	return l.SQL
}

func (s *statementSource) statement(ctx context.Context, l logged, sql string) (apply.Statement, error) {
	settings, err := s.sessions.settings(ctx, l.Query)
	return apply.Statement{
		SQL: sql, Schema: l.Schema, Settings: append(settings, s.values...), Context: l.context(),
		At: start(s.transaction), Time: l.Time,
	}, err
}

// define applies one DDL statement. The new definitions and the count of steps commit with the engine's journal.
func (s *statementSource) define(ctx context.Context, l logged, sql string) error {
	id := s.transaction.ID()
	s.steps++
	if s.progress.Partial == id && s.steps <= s.progress.Steps {
		return nil
	}
	st, err := s.statement(ctx, l, sql)
	if err != nil {
		return err
	}
	st.Settings = append(st.Settings, s.sessions.definitionSettings(l.Query)...)
	// A fault in an earlier transaction is the one to report.
	if err := s.writer.Flush(); err != nil {
		return err
	}
	s.unsaved, err = s.tracker.Track(ctx, sourcedef.Change{
		Statement: st, Kind: dialect.Read(sql, l.SQLMode), Analysis: l.analysis,
	})
	if err != nil {
		return err
	}
	s.progress.Partial, s.progress.Steps = id, s.steps
	st.ID = apply.StatementID{
		Source: s.origin.Name, Log: id, Offset: uint64(s.steps), Digest: xxhash.Sum64String(l.SQL),
	}
	st.Transient, st.Checkpoints = true, append(s.takeCheckpoints(), s.progress.Checkpoint(s.writer))
	_, err = s.writer.Define(st)
	return err
}

// execute applies a data statement, if that is sure to do what it did on the source.
func (s *statementSource) execute(ctx context.Context, l logged) error {
	tables := l.analysis.Writes
	if len(tables) > 0 && l.analysis.Skipped && !s.progress.Triggers {
		return nil
	}
	if reason := s.whyNotRepeatable(l); reason != "" {
		return fmt.Errorf("%w: the log has the %s statement in place of its rows, and %s; %s",
			apply.ErrRow, l.kind.Verb, reason, wantRows)
	}
	st, err := s.statement(ctx, l, l.SQL)
	if err != nil {
		return err
	}
	return s.writer.Execute(st)
}

func (s *statementSource) whyNotRepeatable(l logged) string {
	tables := slices.Concat(l.analysis.Writes, l.analysis.Reads)
	if len(l.analysis.Writes) == 0 || len(slices.Compact(tables)) != 1 || s.tracker.Tables[tables[0]] == nil {
		return "it is not about one followed table alone"
	}
	name := tables[0]
	switch {
	case s.origin.Pair.Mixed():
		return "the target is another kind of server"
	case s.progress.Triggers:
		return "the source has triggers, whose effects would be lost"
	case s.origin.Router.Filters() && slices.ContainsFunc([]apply.Op{apply.Insert, apply.Update, apply.Delete},
		func(op apply.Op) bool { return s.writer.Ignores(name, op) }):
		return "a filter makes the target's rows differ from the source's"
	case l.ErrorCode != 0, !l.kind.Repeatable(name.Table), dialect.HasComputedDefault(s.tracker.Tables[name].Body):
		return "it might do something else on the target"
	}
	return ""
}

// skip passes over a transaction. Whoever asks for that has made its schema changes on the target by hand.
func (s *statementSource) skip(ctx context.Context, t *dump.Transaction) error {
	for event, err := range t.Events() {
		if err != nil {
			return err
		}
		if !event.IsQuery() {
			continue
		}
		if l, err := readStatement(s.reader, event); err == nil && l.analysis.Defines {
			s.unsaved = append(s.unsaved, l.analysis.Names...)
		}
	}
	s.writer.Forget()
	return s.tracker.Adopt(ctx, s.unsaved)
}

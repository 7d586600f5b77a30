package rewrite

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/keeper"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// Text is SQL in pieces. Most of them alias the input, so a large statement is never copied.
type Text [][]byte

// Len returns the length of all pieces together.
func (t Text) Len() int {
	n := 0
	for _, piece := range t {
		n += len(piece)
	}
	return n
}

// AppendTo appends the pieces to dst.
func (t Text) AppendTo(dst []byte) []byte {
	for _, piece := range t {
		dst = append(dst, piece...)
	}
	return dst
}

func (t Text) String() string { return string(bytes.Join(t, nil)) }

// Step is one request to the target. It belongs to its Session, and is valid until the Session's next call.
type Step struct {
	// Before holds statements that must run first. Only a Session without a Target leaves them to its caller.
	Before []string
	// SQL is what to send. If there is nothing to do, a Session with a Target
	// puts a harmless statement here, so that the answer is still the target's;
	// one without leaves it empty.
	SQL Text
	// Rest holds the packet's remaining statements, for the next call if this step succeeds.
	Rest []byte
	// Skipped is set if a filter dropped the statement.
	Skipped bool
	// Count is the number of statements in SQL.
	Count int
	// Kind is one of select, insert, update, delete, ddl, transaction and other.
	Kind string
	// Notices are warnings for the operator. They hold no values.
	Notices []string

	session   *Session
	sent      []sent
	onSuccess []func() error
	onFailure func()
	histories *keeper.Change
}

// Route is a source name in a statement, and where it went.
type Route struct {
	Source, Target routing.Name
	// Rule counts from 1. It is 0 if no rule for this very name applied.
	Rule int
}

// Routes lists the tables, stored programs and schemas in the step's statements.
func (st *Step) Routes() []Route {
	var list []Route
	for _, r := range st.session.restorer.Statements() {
		for _, b := range r.Bindings {
			if b.Role != find.Mention {
				list = append(list, Route{b.Name, b.Target, b.Rule})
			}
		}
	}
	return list
}

// sent is a statement of a step, and its length in the client's text.
type sent struct {
	plan   *plan.Plan
	length int
}

// Pieces serves the proxy's shadow. It appends the step's statements to list, cut from sql, the text that
// the step was made from, or nil. For EXECUTE, the profile is that of the prepared statement.
func (st *Step) Pieces(list []profile.Piece, sql []byte) []profile.Piece {
	statements := st.sent
	if len(statements) > 1 && statements[0].plan.Found.Kind != find.Plain {
		statements = statements[len(statements)-1:]
	}
	sql = sql[:len(sql)-len(st.Rest)]
	for i, statement := range statements {
		text := sql
		if i < len(statements)-1 {
			text, sql = sql[:statement.length], sql[statement.length+1:]
		}
		list = append(list, profile.Piece{Statement: statement.plan.Profile, Text: text})
	}
	return list
}

// Done tells the Session how the step ended, and must be called before the
// client learns that. The outcome is nil for success, a *mysql.MyError if the
// target refused, and any other error if it is not known.
func (st *Step) Done(outcome error) error {
	err := st.session.owners.Done(outcome)
	if st.histories != nil {
		err = errors.Join(err, st.histories.End(outcome))
	}
	if outcome == nil {
		for _, effect := range st.onSuccess {
			err = errors.Join(err, effect())
		}
	}
	st.end(outcome == nil)
	return err
}

// Discard ends a step that was not sent, in place of Done.
func (st *Step) Discard() error {
	err := st.session.owners.Discard()
	if st.histories != nil {
		err = errors.Join(err, st.histories.End(routing.ErrTableRoutingFailed)) // as if it had been refused
	}
	st.end(false)
	return err
}

func (st *Step) end(succeeded bool) {
	if !succeeded && st.onFailure != nil {
		st.onFailure()
	}
	st.onSuccess, st.onFailure, st.histories = nil, nil, nil
	st.session.statement.Release()
}

// then adds something to do once the target has acknowledged the step.
func (st *Step) then(effect func()) {
	st.thenTry(func() error { effect(); return nil })
}

// thenTry is then for something that can fail.
func (st *Step) thenTry(effect func() error) { st.onSuccess = append(st.onSuccess, effect) }

func (st *Step) notice(format string, args ...any) {
	st.Notices = append(st.Notices, fmt.Sprintf(format, args...))
}

// newStep reuses the session's step, and its slices unless an unusual packet made them large.
func (s *Session) newStep() *Step {
	const keptPieces = 256
	sql, sent := s.step.SQL, s.step.sent
	if cap(sql) > keptPieces {
		sql, sent = nil, nil
	}
	clear(sql)
	s.restorer.Begin()
	s.step = Step{session: s, SQL: sql[:0], sent: sent[:0], Kind: "other"}
	return &s.step
}

// finish returns the step, or undoes what was begun for one that will not be sent.
func (s *Session) finish(err error) (*Step, error) {
	// Whatever became of a look-up's error, a client that has lost its transaction must not go on as if it had one.
	if rollback := s.server.TakeRollback(); rollback != nil {
		err = rollback
	}
	if err == nil {
		return &s.step, nil
	}
	if failure := s.step.Done(err); failure != nil {
		return nil, errors.Join(err, failure)
	}
	return nil, s.conn.Router().Annotate(err)
}

// count notes a statement that is about to be sent, and its length in the client's text.
func (s *Session) count(p *plan.Plan, r *plan.Routes, length int) {
	step, conn := &s.step, s.conn
	step.Count++
	if step.Count == 1 || step.Kind == "transaction" || step.Kind == "other" {
		step.Kind = p.Kind
	}
	step.sent = append(step.sent, sent{p, length})
	s.restorer.Add(r)
	for _, rule := range r.Rules {
		s.rewriter.ruleHits[rule-1].Add(1)
	}
	// Doubting these is safe even if the statement fails.
	conn.ModeKnown = conn.ModeKnown && (!p.Found.ChangesMode || s.server.Offline())
	conn.Temporaries.Unseen = conn.Temporaries.Unseen || p.Found.Verb == "CALL" || p.Found.Verb == "BLOCK"
	conn.GTIDMayBeSet = conn.GTIDMayBeSet || p.Found.SetsGTID
}

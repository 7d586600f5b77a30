package rewrite

import (
	"bytes"
	"errors"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite/internal/find"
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
	routes    []*routes // of each statement
	sent      []sent
	pending   *routing.Pending
	onSuccess []func() error
	onFailure func()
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
	for _, r := range st.routes {
		for _, b := range r.bindings {
			if b.Role != find.Mention {
				list = append(list, Route{b.Name, b.target, b.rule})
			}
		}
	}
	return list
}

// Done tells the Session how the step ended, and must be called before the
// client learns that. The outcome is nil for success, a *mysql.MyError if the
// target refused, and any other error if it is not known.
func (st *Step) Done(outcome error) error {
	defer st.release()
	if outcome != nil {
		return st.undo(outcome)
	}
	var err error
	if st.pending != nil {
		err = st.pending.Commit()
	}
	for _, effect := range st.onSuccess {
		err = errors.Join(err, effect())
	}
	return err
}

func (st *Step) undo(outcome error) error {
	if st.onFailure != nil {
		st.onFailure()
	}
	if st.pending == nil {
		return nil
	}
	if mysqlerr.IsRefusal(outcome) {
		return st.pending.Rollback()
	}
	st.pending.Abandon()
	return nil
}

func (st *Step) release() {
	st.pending, st.onSuccess, st.onFailure = nil, nil, nil
	st.session.shape.Release()
}

// then adds something to do once the target has acknowledged the step.
func (st *Step) then(effect func()) {
	st.onSuccess = append(st.onSuccess, func() error { effect(); return nil })
}

// newStep reuses the session's step, and its slices unless an unusual packet made them large.
func (s *Session) newStep() *Step {
	const keptPieces = 256
	sql, routed, sent := s.step.SQL, s.step.routes, s.step.sent
	if cap(sql) > keptPieces {
		sql, routed, sent = nil, nil, nil
	}
	clear(sql)
	s.step = Step{session: s, SQL: sql[:0], routes: routed[:0], sent: sent[:0], Kind: "other"}
	return &s.step
}

// finish returns the step, or undoes what was begun for one that will not be sent.
func (s *Session) finish(err error) (*Step, error) {
	if err == nil {
		return &s.step, nil
	}
	if failure := s.step.Done(err); failure != nil {
		return nil, errors.Join(err, failure)
	}
	return nil, s.router().Annotate(err)
}

// count notes a statement that is about to be sent.
func (s *Session) count(p *plan, r *routes) {
	step := &s.step
	if step.Count++; step.Count == 1 || step.Kind == "transaction" || step.Kind == "other" {
		step.Kind = p.kind
	}
	step.routes, step.sent = append(step.routes, r), append(step.sent, sent{p, s.shape.End})
	if len(r.bindings) > 0 {
		s.lastNamed = r
	}
	for _, rule := range r.rules {
		s.rewriter.ruleHits[rule-1].Add(1)
	}
	// Doubting these is safe even if the statement fails.
	s.modeKnown = s.modeKnown && (!p.found.ChangesMode || s.offline())
	s.temporary.unseen = s.temporary.unseen || p.found.Verb == "CALL" || p.found.Verb == "BLOCK"
	s.gtidMayBeSet = s.gtidMayBeSet || p.found.SetsGTID
}

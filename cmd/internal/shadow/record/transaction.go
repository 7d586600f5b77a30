package record

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/tap"
)

// transaction gathers a client's requests into units, and finds each unit its place in the stream.
type transaction struct {
	recorder *Recorder
	client   Client
	rules    uint64

	open      bool // on the target
	commandAt Time // when the command in hand arrived
	began     Time
	held      []byte // the requests so far, encoded
	lastSize  int    // of the last unit, as a guess at the next
	turn      *turn  // nil until it writes or may end
	placed    bool
	packet    *turn // holds back the marks during a packet of several statements
}

func (t *transaction) beginCommand() {
	t.commandAt = Now()
	if !t.open {
		t.began = t.commandAt
	}
}

// announce tells of statements that are about to go to the target in one packet.
// The target may be at the last of them when the answer to the first arrives.
func (t *transaction) announce(pieces []profile.Piece) {
	writes := func(p profile.Piece) bool { return MayWrite(p.Statement) }
	if t.packet == nil && slices.ContainsFunc(pieces[1:], writes) {
		t.packet = &turn{}
		t.recorder.queue.noteWrite(t.packet, t.commandAt, true)
	}
}

// endCommand follows the last answer to a command.
func (t *transaction) endCommand() {
	if t.packet != nil {
		t.recorder.queue.place(t.packet)
		t.recorder.queue.publish(t.packet, nil, nil)
		t.recorder.Mark()
		t.packet = nil
	}
}

func (t *transaction) noteWrite(visible bool) {
	if t.turn == nil {
		t.turn = &turn{}
	}
	if t.turn.wrote == 0 || visible {
		t.recorder.queue.noteWrite(t.turn, t.commandAt, visible)
	}
}

// takeTurn places the open transaction before the target hears of what may commit it. Whoever waits for its
// locks can only commit later, so that order is exact, which the order of the answers is not.
func (t *transaction) takeTurn(next *profile.Statement) {
	if MayWrite(next) || next.Verb == "XA" {
		t.noteWrite(!t.open || RunsProgram(next) || next.Has(profile.Ends|profile.MayCommit))
	}
	if t.open && next.Has(profile.Ends|profile.MayCommit) {
		t.place()
	}
}

func (t *transaction) place() {
	if t.turn == nil {
		t.turn = &turn{}
	}
	if !t.placed {
		t.recorder.queue.place(t.turn)
		t.placed = true
	}
}

func (t *transaction) hold(r *Request) {
	if t.held == nil {
		t.held = make([]byte, 0, min(t.lastSize, 16<<10))
	}
	before := len(t.held)
	t.held = r.append(t.held)
	t.recorder.reserve(len(t.held) - before)
}

func isInTransaction(result tap.Result) bool { return result.Status&mysql.SERVER_STATUS_IN_TRANS != 0 }

// answer takes the result of a statement, or with a nil s of another command. kept is what to record, if anything.
func (t *transaction) answer(s *profile.Statement, kept *Request, result tap.Result) {
	stillOpen, succeeded := isInTransaction(result), result.Error == nil
	ends := s != nil && s.Has(profile.Ends)
	if t.placed && !ends && committedImplicitly(s, result) {
		t.open = false
		t.flush(Closing{Ending: Commit})
		if MayWrite(s) {
			t.noteWrite(true)
		}
	}
	wasOpen := t.open
	t.open = stillOpen
	if kept != nil {
		t.hold(kept)
	}
	switch {
	case stillOpen && ends && succeeded: // AND CHAIN
		t.flush(Closing{Ending: LeaveOpen})
	case stillOpen:
		t.giveUpTurn()
	case succeeded:
		t.flush(Closing{Ending: Commit, SelfCommitted: !wasOpen})
	default:
		t.flush(Closing{Ending: RollBack, Aborted: wasOpen, SelfCommitted: !wasOpen})
	}
}

// committedImplicitly reports whether the target committed the open transaction before it ran s.
func committedImplicitly(s *profile.Statement, result tap.Result) bool {
	if result.Error == nil {
		return !isInTransaction(result) || isAny(s.Verb, "BEGIN", "START", "LOCK")
	}
	// An interruption in the commit itself rolls back; a later one finds the commit done.
	code := result.Error.Code
	failedCommit := code == mysql.ER_ERROR_DURING_COMMIT || code == errRolledBackInCommit ||
		s.Verb == "" && IsInterruption(code) // it may not have been DDL
	return !failedCommit && !isInTransaction(result)
}

// follow takes note of an answer to something that is not recorded.
func (t *transaction) follow(result tap.Result) {
	wasOpen := t.open
	t.open = isInTransaction(result)
	switch {
	case !wasOpen || t.open:
	case result.Error == nil || result.Refused && !IsInterruption(result.Error.Code):
		t.flush(Closing{Ending: Commit})
	default:
		t.flush(Closing{Ending: RollBack, Aborted: true})
	}
}

// mayHaveCommitted reports whether a statement whose answer was lost may have left changes on the target.
func (t *transaction) mayHaveCommitted(s *profile.Statement) bool {
	if t.open {
		return t.placed && s.Verb != "ROLLBACK" || RunsProgram(s)
	}
	return MayWrite(s)
}

// flush hands over what is held, in the turn that was taken for it or else last.
func (t *transaction) flush(how Closing) {
	if t.turn == nil && len(t.held) == 0 && !how.HangUp {
		return
	}
	t.recorder.reserve(unitOverhead)
	t.place()
	u := &Unit{Client: t.client, Rules: t.rules, Began: t.began, Wrote: t.turn.wrote, Ended: Now(), Closing: how}
	// A turn that stays empty keeps later units out of a stream that has lost this one.
	if !t.recorder.stopped() {
		t.recorder.queue.publish(t.turn, u, t.held)
		t.recorder.Mark()
	}
	t.lastSize, t.began = len(t.held), t.commandAt
	t.turn, t.placed, t.held = nil, false, nil
}

// giveUpTurn lets the stream pass a transaction that has not ended after all.
func (t *transaction) giveUpTurn() {
	if !t.placed {
		return
	}
	old := t.turn
	t.turn, t.placed = nil, false
	if old.wrote != 0 {
		t.turn = &turn{}
		t.recorder.queue.noteWrite(t.turn, old.wrote, false)
	}
	t.recorder.queue.publish(old, nil, nil)
	t.recorder.Mark()
}

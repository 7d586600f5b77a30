package replay

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/fence"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/internal/profile"
)

// staleLink is how long a link may have been idle before it is tested ahead of a write that commits itself.
// To find it dead by that write would leave the write in doubt.
const staleLink = 20 * time.Millisecond

var (
	errSharedXA = errors.New("a client uses XA, whose transaction ids the shadow would share with the target; " +
		"put the shadow on a server of its own")

	// conflicts are the errors that another attempt may not meet.
	conflicts = []uint16{
		mysql.ER_LOCK_DEADLOCK, mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_ABORTED, mysql.ER_CHECKREAD,
		mysql.ER_TABLE_DEF_CHANGED, mysql.ER_NEED_REPREPARE, mysql.ER_QUERY_INTERRUPTED, errLockNoWait,
	}
)

const errLockNoWait = 3572

func (w *worker) runStep(l *link, s *step) error {
	r := s.request
	if r.Statement == nil {
		return w.runCommand(l, r)
	}
	if l.fenced && r.Statement.Verb == "XA" {
		return errSharedXA
	}
	failures := w.options.Catalog.Failures()
	a, err := w.runStatement(l, s)
	if a.Error == mysql.ER_QUERY_INTERRUPTED {
		w.interruptions++
	}
	switch {
	case errors.Is(err, errTimeout) && s.isPlainRead():
		s.timedOut, s.answer.Elapsed = true, a.Elapsed
		s.finding = compare(s)
		return errLost
	case err != nil:
		return err
	case a.refusal != "" && w.options.Catalog.Failures() != failures: // the fence could not check it
		w.committing = false
		return errLost
	// something kills it each time
	case a.Error == mysql.ER_QUERY_INTERRUPTED && w.interruptions > 1 && s.isPlainRead():
	case slices.Contains(conflicts, a.Error):
		w.lasting = w.lasting || record.RunsProgram(r.Statement)
		return fmt.Errorf("%w, with error %d in %s", errConflict, a.Error, r.Statement.Shape)
	case record.IsInterruption(a.Error) && (s.Writes() || r.Statement.Has(profile.Ends)):
		return fmt.Errorf("error %d in %s", a.Error, r.Statement.Shape)
	}
	w.lasting = w.lasting || w.committing
	if a.cause() == fence.ErrOutsideShadow {
		s.skip = record.Outside
	}
	if !s.answered || s.Writes() { // what a read finds the second time may have changed since
		s.answered, s.answer, s.answeredAt = true, a, record.Now()
		s.finding = compare(s)
	}
	if a.Error == 0 && len(w.task.after.Temporary) > len(w.task.before.Temporary) && r.Statement.Has(profile.Defines) {
		return l.try("SET SESSION wait_timeout = 31536000") // as a new connection would lack the table
	}
	return nil
}

// runCommand sends a request that runs no statement.
func (w *worker) runCommand(l *link, r *record.Request) error {
	failures := w.options.Catalog.Failures()
	a, err := l.replay(r, false)
	switch {
	case err != nil:
		return err
	case a.refusal != "" && w.options.Catalog.Failures() != failures:
		return errLost
	case r.Command[0] == mysql.COM_RESET_CONNECTION && w.options.ReadsOnly:
		return l.run(readOnlySQL)
	}
	return nil
}

func (w *worker) runStatement(l *link, s *step) (answer, error) {
	r, unit := s.request, w.task.unit
	mayLook := !r.Statement.Has(profile.LooksBack) || r.Statement.Has(profile.Defines) // or it would see what is sent
	isTrial := r.Outcome.Error != 0 && record.ChangesRows(r.Statement)
	commits := r.Statement.Has(profile.Ends) && unit.Ending != record.RollBack && r.Statement.Verb != "ROLLBACK" ||
		s.Writes() && (s.Irreversible || s.Unknown || unit.SelfCommitted && !isTrial)
	var err error
	if settings := l.settingsFor(s); mayLook && settings != "" {
		err = l.try(settings) // without which the statement is still worth its comparison
	} else if mayLook && commits && !l.inTransaction && time.Since(l.used) > staleLink {
		err = l.ping()
	}
	if err == nil && commits {
		err = w.note(committing)
	}
	switch {
	case err != nil:
		return answer{}, err
	case isTrial:
		return l.tryAndUndo(r)
	}
	return l.replay(r, w.options.CompareResults)
}

// settingsFor returns the SET that gives a statement the time and the AUTO_INCREMENT value
// that it had on the target, or "".
func (l *link) settingsFor(s *step) string {
	const second = record.Time(time.Second)
	var settings []string
	at := s.request.Sent
	usesClock := s.ReadsClock || s.Stamps || s.Unknown && record.MayWrite(s.request.Statement)
	if usesClock && !l.ownClock && (s.Writes() || at/second != l.clock/second) {
		l.clock, settings = at, append(settings, fmt.Sprintf("timestamp = %d.%06d", at/second, at%second/1000))
	}
	if s.TakesID {
		settings = append(settings, fmt.Sprint("insert_id = ", s.request.Outcome.InsertID))
	}
	if settings == nil {
		return ""
	}
	return "SET " + strings.Join(settings, ", ")
}

// tryAndUndo runs DML that failed on the target, for the comparison alone.
func (l *link) tryAndUndo(r *record.Request) (answer, error) {
	mark, undo := "BEGIN", rollBackSQL
	if l.inTransaction {
		mark, undo = "SAVEPOINT tableroute_shadow", "ROLLBACK TO SAVEPOINT tableroute_shadow"
	}
	if err := l.run(mark); err != nil {
		return answer{}, err
	}
	a, err := l.replay(r, false)
	if err == nil && l.inTransaction {
		err = l.run(undo)
	}
	return a, err
}

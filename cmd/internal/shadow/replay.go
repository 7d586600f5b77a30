package shadow

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/fence"
	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/report"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/routing"
)

// slowness is how many times the target's time the shadow may take, on top of the timeout.
const slowness = 10

var (
	endings = [...]string{commit: "COMMIT AND NO CHAIN NO RELEASE", rollBack: "ROLLBACK AND NO CHAIN NO RELEASE"}

	errSharedXA = errors.New("a client uses XA, whose transaction ids the shadow would share with the target; put the shadow on a server of its own")
)

// replayer empties the queue. Between units no link holds a lock, unless XA PREPARE left it.
type replayer struct {
	*Mirror
	links      map[*client]*link
	lastWrites map[routing.Name]write
}

func newReplayer(m *Mirror) *replayer {
	return &replayer{Mirror: m, links: map[*client]*link{}, lastWrites: map[routing.Name]write{}}
}

// run returns why mirroring ends. A panic ends nothing else.
func (r *replayer) run() (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	for {
		u, err := r.queue.first(r.ctx)
		if err != nil {
			return err
		}
		if err := r.replay(u); errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the shadow has not answered within shadow.timeout (%s)", r.options.Timeout)
		} else if err != nil {
			return fmt.Errorf("the shadow failed: %w", err)
		}
		r.queue.pop()
	}
}

func (r *replayer) close() {
	var closing sync.WaitGroup
	for _, l := range r.links {
		closing.Go(l.close)
	}
	r.catalog.Close()
	closing.Wait()
}

func (r *replayer) replay(u *unit) error {
	for _, request := range u.requests {
		if err := r.replayRequest(u, request); err != nil {
			return err
		}
	}
	l := r.links[u.client]
	if l == nil {
		return nil
	}
	if u.hangUp { // which rolls back, and also suits XA
		l.close()
		delete(r.links, u.client)
	} else if l.inTransaction && u.ending != leaveOpen {
		l.conn.SetDeadline(time.Now().Add(r.options.Timeout + slowness*u.elapsed()))
		return l.run(endings[u.ending])
	}
	return nil
}

func (r *replayer) linkOf(who *client, rules *generation) (*link, error) {
	l := r.links[who]
	if l == nil {
		var err error
		if l, err = r.dial(who, rules); err != nil {
			return nil, err
		}
		if r.links[who] = l; l.fenced && !r.sameServer.Swap(true) {
			r.log.Info("the shadow is on the target's server; only statements that stay within the shadow's names are mirrored")
		}
	}
	l.follow(rules)
	return l, nil
}

func (r *replayer) replayRequest(u *unit, request *request) error {
	if request.unknown {
		r.record(request, report.Sample{Difference: report.Unknown})
		return nil
	}
	l, err := r.linkOf(u.client, request.rules)
	if err != nil {
		return err
	}
	if l.fenced {
		if err := r.catalog.Refresh(u.placedAt); err != nil {
			return err
		}
	}
	if request.statement != nil {
		return r.replayStatement(l, u, request)
	}
	r.allowTime(l, request)
	outcome, err := l.replay(request)
	if err == nil && outcome.Error != 0 && request.command[0] == mysql.COM_INIT_DB {
		return l.leaveSchema()
	}
	return err
}

func (r *replayer) allowTime(l *link, request *request) {
	l.conn.SetDeadline(time.Now().Add(r.options.Timeout + slowness*request.outcome.Elapsed))
}

// leaveSchema follows a change of schema that only the target made, so that bare names fail rather than mean the old schema's tables.
func (l *link) leaveSchema() error { return l.run("USE information_schema") }

func (r *replayer) replayStatement(l *link, u *unit, request *request) error {
	statement := request.statement
	if l.fenced && statement.Verb == "XA" {
		return errSharedXA
	}
	settings, err := r.surroundings(l, u, request)
	if err != nil {
		return err
	}
	r.allowTime(l, request)
	outcome, err := l.replayWithin(settings, request)
	if statement.Has(profile.Defines) {
		r.catalog.Forget()
	}
	switch err = errors.Join(err, r.catalog.Err()); {
	case err != nil:
		return err
	case slices.Contains(interruptions, outcome.Error) && (mayWrite(statement) || statement.Has(profile.Ends)):
		return fmt.Errorf("error %d in %s", outcome.Error, statement.Shape)
	case strings.HasPrefix(outcome.Refusal, string(fence.ErrOutsideShadow)):
		r.skipped[outside].Add(1)
		return nil
	}
	sample := report.Sample{Shadow: outcome, Unordered: r.isUnordered(u, request)}
	if !u.aborted {
		sample.Difference = differenceOf(request, outcome)
	}
	r.record(request, sample)
	if statement.Verb == "USE" && outcome.Error != 0 && request.outcome.Error == 0 {
		return l.leaveSchema()
	}
	return nil
}

// replayWithin replays a statement after some settings. DML that failed on the target is tried, and then undone.
func (l *link) replayWithin(settings string, r *request) (report.Outcome, error) {
	if settings != "" { // without which the statement is still worth its comparison
		if _, err := l.exchange(query(settings), nil, nil); err != nil {
			return report.Outcome{}, err
		}
	}
	if r.outcome.Error == 0 || !changesRows(r.statement) {
		return l.replay(r)
	}
	mark, undo := "BEGIN", endings[rollBack]
	if l.inTransaction {
		mark, undo = "SAVEPOINT tableroute_shadow", "ROLLBACK TO SAVEPOINT tableroute_shadow"
	}
	if err := l.run(mark); err != nil {
		return report.Outcome{}, err
	}
	outcome, err := l.replay(r)
	if err == nil && l.inTransaction {
		err = l.run(undo)
	}
	return outcome, err
}

func (r *replayer) record(request *request, sample report.Sample) {
	sample.At, sample.Target = request.sentAt, request.outcome
	if r.report.Add(request.statement.Shape, sample) {
		r.log.Warn("the shadow's outcome differs; later ones of this shape are only counted",
			zap.String("kind", string(sample.Difference)), zap.String("shape", request.statement.Shape),
			zap.Uint16("target_error", sample.Target.Error), zap.Uint16("shadow_error", sample.Shadow.Error), zap.String("refusal", sample.Shadow.Refusal))
	}
}

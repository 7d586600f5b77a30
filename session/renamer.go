package session

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

var errOutcomeUnknown = errors.New("the connection ended before the target answered")

// renamer is the service that routes SQL.
type renamer struct {
	*Session
	rewriter        *rewrite.Rewriter
	names           *rewrite.Session
	multiStatements bool
	statements      statementTable
	tap             tap.Tap // nil unless the traffic is mirrored

	login      tap.Connection // the login in progress
	loginFault error          // why its schema cannot be routed

	step      *rewrite.Step // at the target now, or nil
	sentAt    time.Time
	execution execution
	pieces    [][]byte
	column    rewrite.Column
	types     []byte // of the current result's columns
}

func newRenamer(s *Session) *renamer {
	r := &renamer{Session: s, rewriter: s.current().Rewriter}
	r.names = r.rewriter.NewSession(s.greeting.ServerVersion, lookup{s})
	r.execution.values = r.execution.strings
	return r
}

func (r *renamer) handle(command []byte) error {
	if rewriter := r.current().Rewriter; rewriter != r.rewriter && !r.inTransaction() {
		r.rewriter = rewriter
		r.names.SetRewriter(rewriter)
	}
	if command[0] == mysql.COM_CHANGE_USER { // holds credentials, so it is not for the tap
		return r.changeUser(command)
	}
	r.resolveLastStatement(command)
	if r.tap != nil {
		r.tap.Begin(command)
	}
	if err := r.dispatch(command); err != nil {
		return err
	}
	if r.tap != nil {
		r.tap.End()
	}
	r.pieces, r.types = trimmed(r.pieces), trimmed(r.types)
	return nil
}

func (r *renamer) dispatch(command []byte) error {
	switch command[0] {
	case mysql.COM_QUERY:
		return r.query(command)
	case mysql.COM_INIT_DB:
		return r.use(command[1:])
	case mysql.COM_FIELD_LIST:
		return r.fieldList(command)
	case mysql.COM_STMT_PREPARE:
		return r.prepare(command[1:])
	case mysql.COM_STMT_EXECUTE, mysql.COM_STMT_FETCH, mysql.COM_STMT_SEND_LONG_DATA, mysql.COM_STMT_RESET, mysql.COM_STMT_CLOSE:
		return r.statementCommand(command)
	case mysql.COM_SET_OPTION:
		return r.setOption(command)
	case mysql.COM_RESET_CONNECTION:
		return r.relayPlain(command, r.reset)
	case mysql.COM_PING, mysql.COM_PROCESS_KILL, mysql.COM_REFRESH, mysql.COM_DEBUG, mysql.COM_SHUTDOWN:
		return r.relayPlain(command, func() {})
	case mysql.COM_STATISTICS:
		return r.statistics(command)
	case mysql.COM_BINLOG_DUMP, mysql.COM_BINLOG_DUMP_GTID, mysql.COM_REGISTER_SLAVE:
		return r.refuseReplica()
	}
	return r.refuse(fmt.Errorf("%w: protocol command %d cannot be routed; use the SQL statement that does the same", ErrUnsupportedCommand, command[0]))
}

func (r *renamer) refuseReplica() error {
	failure := r.replicaRefusal(fmt.Errorf("%w: this port routes SQL and would pass a binary log on unrouted; point replicas and binlog readers at tableroute relay",
		ErrUnsupportedCommand))
	return r.deliver(&ending{failure: failure, refused: true})
}

// refuse answers a command with an error from package rewrite. The connection and its transaction stay usable.
func (r *renamer) refuse(why error) error {
	if r.lost != nil {
		return r.lost
	}
	return r.deliver(&ending{failure: r.asFailure(why), refused: true})
}

func (r *renamer) asFailure(why error) *mysql.MyError {
	_, isRefusal := errors.AsType[routing.Cause](why)
	if failure, ok := errors.AsType[*mysql.MyError](why); ok && !isRefusal {
		return failure
	}
	return r.refusal(why)
}

func (r *renamer) reset() {
	r.statements = statementTable{}
	r.names.Reset()
}

func (r *renamer) close() {
	defer r.closeTap()
	if r.step != nil {
		r.lost = errOutcomeUnknown
		r.settle(errOutcomeUnknown)
	}
}

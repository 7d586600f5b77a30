package session

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

var errOutcomeUnknown = errors.New("the connection ended before the target answered")

// renamer is the service that routes SQL. It turns the client's commands into the target's.
type renamer struct {
	current       func() *Options
	options       *Options
	client        *clientLeg
	target        *targetLeg
	authenticator *authenticator
	responder     responder

	rewriter        *rewrite.Rewriter
	names           *rewrite.Session
	multiStatements bool
	statements      statementTable

	login      tap.Connection // the login in progress
	loginFault error          // why its schema cannot be routed

	execution execution
	pieces    [][]byte // of the command being sent
}

func newRenamer(s *Session, login *authenticator) *renamer {
	r := &renamer{
		current: s.current, options: s.options, client: &s.client, target: &s.target, authenticator: login,
		rewriter: s.current().Rewriter,
	}
	r.names = r.rewriter.NewSession(s.target.greeting.ServerVersion, r.target)
	r.responder = responder{
		client: r.client, target: r.target, activity: &s.activity, reporter: &s.reporter, names: r.names,
	}
	r.execution.values = r.execution.strings
	return r
}

func (r *renamer) handle(command []byte) error {
	if rewriter := r.current().Rewriter; rewriter != r.rewriter && !r.target.InTransaction() {
		r.rewriter = rewriter
		r.names.SetRewriter(rewriter)
		r.reopenTap()
	}
	if command[0] == mysql.COM_CHANGE_USER { // holds credentials, so it is not for the tap
		return r.changeUser(command)
	}
	r.resolveLastStatement(command)
	shadow := r.responder.tap
	if shadow != nil {
		shadow.Begin(command)
	}
	if err := r.dispatch(command); err != nil {
		return err
	}
	if shadow != nil {
		shadow.End()
	}
	r.pieces, r.responder.types = trimmed(r.pieces), trimmed(r.responder.types)
	return nil
}

func (r *renamer) dispatch(command []byte) error {
	if namesStatement(command) {
		return r.statementCommand(command)
	}
	switch command[0] {
	case mysql.COM_QUERY:
		return r.query(command)
	case mysql.COM_INIT_DB:
		return r.use(command[1:])
	case mysql.COM_FIELD_LIST:
		return r.fieldList(command)
	case mysql.COM_STMT_PREPARE:
		return r.prepare(command[1:])
	case mysql.COM_SET_OPTION:
		return r.setOption(command)
	case mysql.COM_RESET_CONNECTION:
		return r.forward(command, r.reset)
	case mysql.COM_PING, mysql.COM_PROCESS_KILL, mysql.COM_REFRESH, mysql.COM_DEBUG, mysql.COM_SHUTDOWN:
		return r.forward(command, nil)
	case mysql.COM_STATISTICS:
		return r.statistics(command)
	case mysql.COM_BINLOG_DUMP, mysql.COM_BINLOG_DUMP_GTID, mysql.COM_REGISTER_SLAVE:
		return r.refuseReplica()
	}
	return r.responder.refuse(fmt.Errorf(
		"%w: protocol command %d cannot be routed; use the SQL statement that does the same",
		ErrUnsupportedCommand, command[0]))
}

// forward passes on a command that names nothing. onSuccess, if not nil, runs before the client has the answer.
func (r *renamer) forward(command []byte, onSuccess func()) error {
	if err := r.target.send(command); err != nil {
		return err
	}
	end, err := r.responder.relay()
	if err != nil {
		return err
	}
	if end.failure == nil && onSuccess != nil {
		onSuccess()
	}
	r.responder.restoreFailure(&end)
	return r.responder.deliver(&end)
}

func (r *renamer) setOption(command []byte) error {
	on, err := wire.ParseSetOption(command)
	if err != nil {
		return r.client.conn.Blame(err)
	}
	return r.forward(command, func() { r.multiStatements = on })
}

// statistics passes on the one command whose reply is bare text.
func (r *renamer) statistics(command []byte) error {
	if err := r.target.send(command); err != nil {
		return err
	}
	_, text, err := r.target.next()
	if err != nil {
		return err
	}
	return r.client.conn.WritePacket(text)
}

func (r *renamer) refuseReplica() error {
	failure := r.responder.reporter.replicaRefusal(fmt.Errorf(
		"%w: this port routes SQL and would pass a binary log on unrouted; "+
			"point replicas and binlog readers at tableroute relay", ErrUnsupportedCommand))
	return r.responder.deliver(&result{failure: failure, refused: true})
}

// sendStep starts a step. Its text goes between the other parts of its command, without being joined to them.
func (r *renamer) sendStep(step *rewrite.Step, prefix []byte, suffix ...[]byte) error {
	r.responder.begin(step)
	r.pieces = append(append(append(r.pieces[:0], prefix), step.SQL...), suffix...)
	return r.sendPieces()
}

func (r *renamer) sendPieces() error {
	err := r.target.send(r.pieces...)
	clear(r.pieces)
	return err
}

func (r *renamer) reset() {
	r.statements, r.target.tablesLocked = statementTable{}, false
	r.names.Reset()
}

func (r *renamer) close() {
	defer r.responder.closeTap()
	if r.responder.step != nil {
		r.target.lost = errOutcomeUnknown
		r.responder.settle(errOutcomeUnknown)
	}
}

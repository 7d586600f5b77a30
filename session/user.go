package session

import (
	"bytes"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
)

func (r *renamer) routeLogin(login *wire.Login) {
	r.login = tap.Connection{
		ID: r.target.greeting.ConnectionID, Schema: string(login.Schema),
		Collation: login.Collation, Capabilities: r.target.capabilities,
	}
	if r.responder.activity.commands.Load() == 0 { // a change of user keeps the option
		r.multiStatements = r.target.capabilities.Has(mysql.CLIENT_MULTI_STATEMENTS)
	}
	// A refusal waits for the target's answer, so that only those who can log in learn about the rules.
	login.Schema, r.loginFault = r.names.Login(login.Schema, login.Collation)
	if r.loginFault != nil {
		login.Schema = nil
	}
}

func (r *renamer) finishLogin(answer *result) error {
	if answer.failure != nil {
		r.responder.restoreFailure(answer)
		return r.client.writeResult(answer)
	}
	if r.loginFault != nil {
		return r.refuseLogin(r.loginFault)
	}
	if r.current().Tap == nil && r.responder.tap == nil && r.names.TryLoggedIn() {
		return r.acceptEarly(answer)
	}
	if err := r.names.LoggedIn(); err != nil {
		return r.refuseLogin(err)
	}
	r.openTap(r.login)
	if r.target.lost != nil {
		return r.target.lost
	}
	return r.accept(answer)
}

func (r *renamer) accept(answer *result) error {
	r.responder.trackSchema(answer)
	return r.client.writeResult(answer)
}

// acceptEarly lets the client write its first command while the target is asked about the session.
// If that fails the command gets the error, as it does from a server whose init_connect has failed.
func (r *renamer) acceptEarly(answer *result) error {
	if err := r.accept(answer); err != nil {
		return err
	}
	r.target.conn.FlushBeforeWaiting(r.client.conn)
	fault := r.names.LoggedIn()
	if fault == nil || r.target.lost != nil {
		return r.target.lost
	}
	if err := r.authenticator.sendAnswer(true); err != nil {
		return err
	}
	r.client.conn.StartCommand()
	_, _ = r.client.conn.ReadPacket() // without a command, the error is sent all the same
	return r.refuseLogin(fault)
}

func (r *renamer) refuseLogin(why error) error {
	if r.target.lost != nil {
		return r.target.lost
	}
	r.client.sendFinalError(r.responder.reporter.clientError(why))
	r.target.quit()
	return errDenied
}

func (r *renamer) changeUser(command []byte) error {
	login, err := wire.ParseChangeUser(bytes.Clone(command), r.target.capabilities)
	if err != nil {
		return r.client.conn.Blame(err)
	}
	if login.Collation == 0 {
		login.Collation = r.login.Collation
	}
	r.routeLogin(&login)
	r.authenticator.deferPassword(&login)
	if err := r.target.send(login.AppendChangeUser(nil)); err != nil {
		return err
	}
	r.statements, r.target.tablesLocked = statementTable{}, false
	admitted, err := r.authenticator.authenticate(&login)
	if err == nil && !admitted { // MySQL now hangs up; MariaDB goes on as the old user, with a clean session
		r.target.status &^= mysql.SERVER_STATUS_IN_TRANS
		r.names.Reset()
		r.responder.tapReset()
	}
	return err
}

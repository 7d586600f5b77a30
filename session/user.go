package session

import (
	"bytes"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
)

func (r *renamer) routeLogin(login *wire.Login) {
	r.login = tap.Connection{ID: r.greeting.ConnectionID, Schema: string(login.Schema), Collation: login.Collation, Capabilities: r.capabilities}
	if r.commands.Load() == 0 { // a change of user keeps the option
		r.multiStatements = r.capabilities.Has(mysql.CLIENT_MULTI_STATEMENTS)
	}
	// A refusal waits for the target's verdict, so that only those who can log in learn about the rules.
	if login.Schema, r.loginFault = r.names.Login(login.Schema, login.Collation); r.loginFault != nil {
		login.Schema = nil
	}
}

func (r *renamer) finishLogin(verdict *ending) error {
	if verdict.failure != nil {
		r.restoreFailure(verdict)
		return nil
	}
	fault := r.loginFault
	if fault == nil {
		fault = r.names.LoggedIn()
	}
	switch {
	case r.lost != nil:
		return r.lost
	case fault != nil:
		r.sayLast(r.asFailure(fault))
		return r.quit(errDenied)
	}
	r.trackSchema(verdict)
	r.closeTap()
	if r.options.Tap != nil {
		r.login.Ask = lookup{r.Session}.Query
		r.tap = r.options.Tap(r.login)
	}
	r.names.PauseAtCommits(r.tap != nil)
	return r.lost
}

func (r *renamer) changeUser(command []byte) error {
	login, err := wire.ParseChangeUser(bytes.Clone(command), r.capabilities)
	if err != nil {
		return r.client.Blame(err)
	}
	if login.Collation == 0 {
		login.Collation = r.login.Collation
	}
	r.routeLogin(&login)
	r.deferPassword(&login)
	if err := r.send(login.AppendChangeUser(nil)); err != nil {
		return err
	}
	r.statements = statementTable{}
	admitted, err := r.authenticate(&login)
	if err == nil && !admitted { // MySQL now hangs up; MariaDB goes on as the old user, with a clean session
		r.status &^= mysql.SERVER_STATUS_IN_TRANS
		r.names.Reset()
		r.tapReset()
	}
	return err
}

package debezium

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

const utf8mb4GeneralCI = 45

// newRewriter gives a dry run a copy of the ledger, which it may change.
func newRewriter(o Options) (*rewrite.Rewriter, error) {
	if o.DryRun == nil || o.Ledger == nil {
		return rewrite.New(o.Router, rewrite.Options{Ledger: o.Ledger}), nil
	}
	scratch := routing.NewLedger()
	changes := []routing.Change{{Claim: o.Ledger.Entries()}}
	for _, schema := range o.Ledger.Schemas() {
		changes = append(changes, routing.Change{PutSchema: &schema})
	}
	for _, change := range changes {
		pending, err := scratch.Begin(change)
		if err == nil {
			err = pending.Commit()
		}
		if err != nil {
			return nil, err
		}
	}
	return rewrite.New(o.Router, rewrite.Options{Ledger: scratch}), nil
}

// newSession starts over with no default schema.
func (t *target) newSession() error {
	if t.dryRun != nil {
		t.session = t.rewriter.NewSession(t.conn.GetServerVersion(), nil)
		return t.use("")
	}
	t.session = t.rewriter.NewSession(t.conn.GetServerVersion(), t)
	if _, err := t.session.Login(nil, utf8mb4GeneralCI); err != nil {
		return err
	}
	return t.session.LoggedIn()
}

// use makes a source schema the default. If there is no such schema there is no default,
// so that the statement that creates it can run and no bare name goes astray.
func (t *target) use(schema string) error {
	if t.dryRun != nil {
		t.session.Assume(rewrite.Context{Schema: schema, FoldCase: t.foldsCase})
		return nil
	}
	if schema != "" {
		if _, err := t.run("USE " + sqltext.Identifier(schema)); !mysqlerr.HasCode(err, mysql.ER_BAD_DB_ERROR, mysql.ER_DBACCESS_DENIED_ERROR) {
			return err
		}
	}
	// A connection cannot be rid of its default, but nothing can be changed in this one.
	if err := t.exec("USE information_schema"); err != nil {
		return err
	}
	return t.newSession()
}

// run routes and runs one statement with source names, as the proxy would for a client.
func (t *target) run(sql string) (skipped bool, err error) {
	step, err := t.session.Query([]byte(sql), false)
	if err != nil {
		return false, err
	}
	for _, notice := range step.Notices {
		t.notice(notice)
	}
	if t.dryRun == nil {
		err = t.exec(step.SQL.String())
	} else if !step.Skipped {
		err = t.print(append(step.Before, step.SQL.String())...)
	}
	skipped = step.Skipped
	if failure := step.Done(err); failure != nil && err == nil {
		return skipped, &unrecordedError{failure}
	}
	return skipped, err
}

// runWithANSIQuotes sets the mode through the session, which must read the statement as the server will.
func (t *target) runWithANSIQuotes(sql string) error {
	if _, err := t.run("SET sql_mode='" + sqlMode + ",ANSI_QUOTES'"); err != nil {
		return err
	}
	_, err := t.run(sql)
	if _, failure := t.run("SET sql_mode='" + sqlMode + "'"); failure != nil && err == nil {
		return &unrecordedError{failure}
	}
	return err
}

package keeper

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/routing"
)

// job is a series of the keeper's statements on the client's connection, and the locks that they hold.
type job struct {
	keeper       *Keeper
	names        []string // of the user-level locks
	holdsTables  bool
	wasIdle      bool
	savedSession string // the statement that puts the client's settings back
	savedGTID    string // that the client has assigned to its statement, if any
}

// A trigger keeps the SQL mode that it was made in. This one stores whatever the table could hold.
const plainSession = "SET sql_mode = 'ALLOW_INVALID_DATES', sql_select_limit = 18446744073709551615, " +
	"sql_big_selects = 1, sql_safe_updates = 0, sql_quote_show_create = 1, character_set_results = utf8mb4"

// working runs work as one job.
func (k *Keeper) working(work func(*job) error) error {
	j := &job{keeper: k}
	if err := j.enter(); err != nil {
		return err
	}
	err := work(j)
	return cmp.Or(err, j.release(), j.leave())
}

// enter sets aside the client's settings, which could cut a look-up short or change what a trigger stores.
func (j *job) enter() error {
	server := j.keeper.server
	j.wasIdle = !server.InTransaction()
	if err := j.setGTIDAside(); err != nil {
		return err
	}
	saved, err := server.Values("@@session.sql_mode", "@@session.character_set_results", "@@session.sql_select_limit",
		"@@session.sql_big_selects + 0", "@@session.sql_safe_updates + 0", "@@session.sql_quote_show_create + 0")
	if err != nil {
		return err
	}
	j.savedSession = fmt.Sprintf("SET sql_mode = '%s', character_set_results = %s, sql_select_limit = %s, "+
		"sql_big_selects = %s, sql_safe_updates = %s, sql_quote_show_create = %s",
		saved[0], cmp.Or(saved[1], "NULL"), saved[2], saved[3], saved[4], saved[5])
	return server.Run(plainSession)
}

// setGTIDAside keeps the job from using up the client's GTID, which must be recorded only with its own statement.
func (j *job) setGTIDAside() error {
	server := j.keeper.server
	j.savedGTID = ""
	assigned, executed, err := server.GTID()
	if err != nil || !assigned || !j.wasIdle {
		return err
	}
	next, err := server.Values("@@session.gtid_next")
	if err == nil && !executed {
		err = server.Run("ROLLBACK AND NO CHAIN NO RELEASE") // which gives it up unused
	}
	if err != nil {
		return err
	}
	j.savedGTID = next[0]
	return server.Run("SET gtid_next = 'AUTOMATIC'")
}

func (j *job) leave() error {
	server := j.keeper.server
	if j.wasIdle && server.InTransaction() { // autocommit is off
		if err := server.Run(lookup.Commit); err != nil {
			return err
		}
	}
	if err := server.Run(j.savedSession); err != nil || j.savedGTID == "" {
		return err
	}
	j.keeper.conn.GTIDMayBeSet = true
	return server.Run("SET gtid_next = " + sqltext.String(j.savedGTID))
}

func (j *job) query(sql string) ([][]string, error) { return j.keeper.server.Query(sql) }

// change runs statements, and commits each.
func (j *job) change(statements ...string) error {
	server := j.keeper.server
	for _, statement := range statements {
		if err := server.Exec(statement); err != nil {
			return err
		}
		if server.InTransaction() {
			if err := server.Run(lookup.Commit); err != nil {
				return err
			}
		}
	}
	return nil
}

func lockName(t table) string {
	return fmt.Sprintf("'tableroute.history.%016x'", xxhash.Sum64String(sqltext.Name(t.policy.History)))
}

// lockHistory keeps every other connection's keeper, in any proxy, away from a history. It waits as DDL would.
func (j *job) lockHistory(t table) error {
	name := lockName(t)
	if slices.Contains(j.names, name) {
		return nil
	}
	rows, err := j.query("SELECT GET_LOCK(" + name + ", @@lock_wait_timeout)")
	switch {
	case err != nil:
		return err
	case len(rows) != 1 || rows[0][0] != "1":
		return fmt.Errorf("%w: another statement is changing %s; try again", history.ErrHistory, t.source)
	}
	j.names = append(j.names, name)
	return nil
}

// lockTables keeps writers out of some tables, unless the client holds table locks, which that would end.
// One that is missing leaves all unlocked, since under locks the target would give the client another error.
func (j *job) lockTables(names ...routing.Name) error {
	if j.holdsTables {
		return nil
	}
	_, err := j.query("SELECT 1 FROM " + sqltext.Qualified(names[0].Schema, "tableroute: is any table locked"))
	if mysqlerr.HasCode(err, mysql.ER_TABLE_NOT_LOCKED) || !mysqlerr.IsServerError(err) {
		return lostOnly(err)
	}
	var parts []string
	for _, name := range names {
		parts = append(parts, sqltext.Name(name)+" WRITE")
	}
	slices.Sort(parts)
	err = j.keeper.server.Exec("LOCK TABLES " + strings.Join(slices.Compact(parts), ", "))
	j.holdsTables = err == nil
	if mysqlerr.IsNoTable(err) {
		return nil
	}
	return err
}

func (j *job) unlockTables() error {
	if !j.holdsTables {
		return nil
	}
	j.holdsTables = false
	return j.keeper.server.Run("UNLOCK TABLES")
}

func (j *job) release() error {
	err := j.unlockTables()
	for _, name := range j.names {
		err = cmp.Or(err, j.keeper.server.Run("DO RELEASE_LOCK("+name+")"))
	}
	j.names = nil
	return err
}

package schemaddl

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// nothing is a table that no schema has.
const nothing = "tableroute: nothing to drop"

// checkMayDrop refuses DROP DATABASE to an account without the right to drop any table of the targets.
// The statements that stand for it would let grants on single tables pass, or name a table that the client cannot see.
func (d *ddl) checkMayDrop() error {
	if d.server.Offline() || d.conn.Rules().IsVerbatim(d.source) {
		return nil
	}
	for _, target := range d.targets {
		_, err := d.server.Query("DROP TABLE " + sqltext.Qualified(target, nothing))
		if err != nil && !lookup.IsRefusal(err) {
			return err
		}
		if mysqlerr.HasCode(err, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR) {
			account, err := d.server.Values("CURRENT_USER()")
			if err != nil {
				return err
			}
			return refusal.SchemaDenied(account[0], d.source)
		}
	}
	return nil
}

// checkExists refuses ALTER DATABASE of a source that was never created, which a shared target cannot tell.
func (d *ddl) checkExists() error {
	rules := d.conn.Rules()
	if d.known || d.server.Offline() || d.home() == d.source || !rules.MayBeShared(d.source, d.home()) {
		return nil
	}
	collation, err := d.server.SchemaCollation(d.home())
	if collation == "" || err != nil { // the target says that it is missing, or not the client's
		return err
	}
	for _, target := range d.targets {
		tables, err := d.server.List(routing.KindTable, routing.Name{Schema: target})
		isOwn := func(t lookup.Object) bool { return rules.BelongsTo(d.source, t.Name) }
		if err != nil || slices.ContainsFunc(tables, isOwn) {
			return err
		}
	}
	return refusal.NoSchemaToAlter(d.conn.Dialect, d.source)
}

// withoutNotes keeps the client from the notes of an IF [NOT] EXISTS that says nothing of its source.
func (d *ddl) withoutNotes(statements []text) []text {
	if d.server.Offline() || len(statements) == 0 {
		return statements
	}
	if d.conn.Dialect.Flavor != lex.MariaDB {
		return append(statements, text{[]byte("DO 0")})
	}
	d.muteOnMariaDB(statements[len(statements)-1:])
	return statements
}

// muteOnMariaDB turns off the notes of some statements there, since only one that uses a table would clear them.
func (d *ddl) muteOnMariaDB(statements []text) {
	if d.conn.Dialect.Flavor != lex.MariaDB || d.server.Offline() {
		return
	}
	for i := range statements {
		statements[i] = slices.Insert(statements[i], 0, []byte("SET STATEMENT sql_notes = 0 FOR "))
	}
}

// wouldSayExists reports whether creating a new source's home, which is there already, would leave a note.
func (d *ddl) wouldSayExists() (bool, error) {
	isSourceItself := !d.conn.Rules().MayBeShared(d.source, d.home()) && (d.object.Conditional || d.home() == d.source)
	if d.known || isSourceItself || d.object.Conditional && d.home() == d.source {
		return false, nil
	}
	collation, err := d.server.SchemaCollation(d.home())
	return collation != "", err
}

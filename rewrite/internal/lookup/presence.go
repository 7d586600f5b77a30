package lookup

import (
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// MayExist is false only if the target says that an object is not there. What grants hide is not absent.
func (s *Server) MayExist(entry routing.Entry) (bool, error) {
	name := sqltext.Name(entry.Target)
	switch {
	case s.Offline() || entry.Parent != "": // a trigger or constraint in the way gets another name
		return true, nil
	case entry.Kind == routing.KindTable:
		return s.CanPrepare("SELECT 1 FROM " + name)
	case entry.Kind == routing.KindEvent:
		_, err := s.Query("SHOW CREATE EVENT " + name)
		return presence(err)
	}
	if found, err := s.List(entry.Kind, entry.Target); len(found) > 0 || err != nil {
		return true, err
	}
	// Only an account that can see all routines of a schema is told that one does not exist.
	return s.CanPrepare("SELECT " + sqltext.Qualified(entry.Target.Schema, "tableroute: no such function") + "()")
}

// CanPrepare waits for DDL on a statement's objects, yet keeps no lock and opens no transaction.
func (s *Server) CanPrepare(sql string) (bool, error) {
	query, err := s.conn.Encode(sql)
	if err != nil {
		return true, routing.ErrHidden
	}
	if err := s.Run(string(s.conn.Dialect.AppendString([]byte("PREPARE tableroute_probe FROM "), query))); err != nil {
		return presence(err)
	}
	return true, s.Run("DEALLOCATE PREPARE tableroute_probe")
}

// presence reads the outcome of a statement that names one object.
func presence(err error) (bool, error) {
	switch {
	case mysqlerr.HasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR, mysql.ER_NO_DB_ERROR,
		mysql.ER_SP_DOES_NOT_EXIST, mysql.ER_EVENT_DOES_NOT_EXIST):
		return false, nil
	case mysqlerr.HasCode(err, mysql.ER_VIEW_INVALID):
		return true, nil
	case IsRefusal(err):
		return true, routing.ErrHidden
	}
	return true, err
}

// IsTemporary reports whether a target name stands for a temporary table.
func (s *Server) IsTemporary(table routing.Name) (bool, error) {
	known := &s.conn.Temporaries
	listed := known.Has(routing.KindTable, table)
	if s.Offline() || !listed && !known.Unseen {
		return listed, nil
	}
	rows, err := s.Query("SHOW CREATE TABLE " + sqltext.Name(table))
	if err != nil && !IsRefusal(err) {
		return false, err
	}
	if len(rows) == 1 && len(rows[0]) > 1 && strings.HasPrefix(rows[0][1], "CREATE TEMPORARY ") {
		return true, nil
	}
	known.Remove(table)
	return false, nil
}

// MeansTemporary reports whether a statement acts on a temporary table, rather than on the table that it hides.
func (s *Server) MeansTemporary(verb string, o *find.Object, target routing.Name) (bool, error) {
	// MySQL's RENAME TABLE does not see temporary tables.
	ignoresThem := o.View || o.Role == find.Create || verb == "RENAME" && s.conn.Dialect.Flavor != lex.MariaDB
	if o.Temporary || ignoresThem || o.Kind != routing.KindTable || o.IsSchema() {
		return o.Temporary, nil
	}
	return s.IsTemporary(target)
}

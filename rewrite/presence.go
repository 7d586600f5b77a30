package rewrite

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// mayExist is false only if the target says that an object is not there. What grants hide is not absent.
func (s *Session) mayExist(entry routing.Entry) (bool, error) {
	name := sqltext.Qualified(entry.Target.Schema, entry.Target.Table)
	switch {
	case s.offline() || entry.Parent != "": // a trigger or constraint in the way gets another name
		return true, nil
	case entry.Kind == routing.KindTable:
		return s.canPrepare("SELECT 1 FROM " + name)
	case entry.Kind == routing.KindEvent:
		_, err := s.ask("SHOW CREATE EVENT " + name)
		return presence(err)
	}
	if found, err := s.list(entry.Kind, entry.Target); len(found) > 0 || err != nil {
		return true, err
	}
	// Only an account that can see all routines of a schema is told that one does not exist.
	return s.canPrepare("SELECT " + sqltext.Qualified(entry.Target.Schema, "tableroute: no such function") + "()")
}

// canPrepare waits for DDL on a statement's objects, yet keeps no lock and opens no transaction.
func (s *Session) canPrepare(sql string) (bool, error) {
	query, err := s.encode(sql)
	if err != nil {
		return true, routing.ErrHidden
	}
	if err := s.run(string(s.dialect.AppendString([]byte("PREPARE tableroute_probe FROM "), query))); err != nil {
		return presence(err)
	}
	return true, s.run("DEALLOCATE PREPARE tableroute_probe")
}

// presence reads the outcome of a statement that names one object.
func presence(err error) (bool, error) {
	switch {
	case mysqlerr.HasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR, mysql.ER_NO_DB_ERROR, mysql.ER_SP_DOES_NOT_EXIST, mysql.ER_EVENT_DOES_NOT_EXIST):
		return false, nil
	case mysqlerr.HasCode(err, mysql.ER_VIEW_INVALID):
		return true, nil
	case mysqlerr.IsRefusal(err):
		return true, routing.ErrHidden
	}
	return true, err
}

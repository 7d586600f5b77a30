package routing_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/routing"
)

// server is a model of the target. It runs its queued statements in any order that their locks allow,
// goes on with those whose client has gone, and reports one that touches another source's table.
type server struct {
	tables   map[routing.Name]modelTable
	queue    []*request
	locks    map[uint32][]routing.Name // of open transactions, by connection
	open     map[uint32]bool           // the connections that have a client
	lastID   uint32
	violated func(format string, args ...any)
}

// modelTable is a table, with the truth that no real server knows.
type modelTable struct {
	source  routing.Name
	created int // the step at which its CREATE was sent
}

// request is a statement at the server.
type request struct {
	connection uint32
	sql        string
	tables     []routing.Name
	meant      statement // as the client wrote it
	sent       int
	arrived    time.Time
	reply      chan reply
}

type reply struct {
	rows [][]string
	err  error
}

var errLost = errors.New("the connection was lost")

func (s *server) connect() uint32 {
	s.lastID++
	s.open[s.lastID] = true
	return s.lastID
}

// disconnect ends a transaction at once only if no statement is under way.
func (s *server) disconnect(connection uint32) {
	delete(s.open, connection)
	if !s.runs(connection) {
		delete(s.locks, connection)
	}
}

func (s *server) runs(connection uint32) bool {
	return slices.ContainsFunc(s.queue, func(r *request) bool { return r.connection == connection })
}

func (s *server) receive(r *request) {
	r.arrived = time.Now()
	words := strings.Split(r.sql, "`")
	for i := 1; i+2 < len(words); i += 4 {
		r.tables = append(r.tables, routing.Name{Schema: words[i], Table: words[i+2]})
	}
	if r.isDDL() {
		delete(s.locks, r.connection) // It commits first.
	}
	s.queue = append(s.queue, r)
}

func (r *request) is(verb string) bool { return strings.HasPrefix(r.sql, verb) }
func (r *request) isDDL() bool         { return r.is("CREATE") || r.is("DROP") || r.is("RENAME") }

func (r *request) isLookUp() bool {
	return r.is("PREPARE") || r.is("DEALLOCATE") || r.is("EXPLAIN") || strings.Contains(r.sql, "CAST(")
}

func (r *request) needs(tables []routing.Name) bool {
	return r.is("DROP DATABASE") && len(tables) > 0 ||
		slices.ContainsFunc(r.tables, func(n routing.Name) bool { return slices.Contains(tables, n) })
}

// canRun keeps DDL behind open transactions, and a look at a table behind DDL on it.
func (s *server) canRun(r *request) bool {
	for connection, tables := range s.locks {
		if r.isDDL() && connection != r.connection && r.needs(tables) {
			return false
		}
	}
	earlier := s.queue[:slices.Index(s.queue, r)]
	waitsFor := func(other *request) bool { return other.isDDL() && other.needs(r.tables) }
	return !r.is("PREPARE") || len(s.locks[r.connection]) > 0 || !slices.ContainsFunc(earlier, waitsFor)
}

func (s *server) run(r *request) reply {
	s.queue = slices.DeleteFunc(s.queue, func(other *request) bool { return other == r })
	var result reply
	switch {
	case r.is("BEGIN"):
		s.locks[r.connection] = nil
	case r.is("COMMIT"):
		delete(s.locks, r.connection)
	case r.is("CREATE TABLE"):
		result.err = s.create(r)
	case r.is("DROP DATABASE"):
		s.dropSchema(r)
	case r.is("DROP TABLE"):
		result.err = s.drop(r)
	case r.is("RENAME"):
		result.err = s.rename(r)
	case r.is("PREPARE"):
		_, exists := s.tables[r.tables[0]]
		result.err = unless(exists, mysql.ER_NO_SUCH_TABLE)
	case r.is("DELETE"), r.is("SELECT 1"):
		result.err = s.access(r)
	default:
		result.rows = s.lookUp(r)
		result.err = unless(!r.is("EXPLAIN FOR CONNECTION"), mysql.ER_NO_SUCH_THREAD)
	}
	if !s.open[r.connection] {
		delete(s.locks, r.connection)
	}
	return result
}

func unless(fine bool, code uint16) error {
	if fine {
		return nil
	}
	return mysql.NewError(code, "refused")
}

// touch reports whether a statement's ith table exists, and that it is the one that the client meant.
func (s *server) touch(r *request, i int, tables map[routing.Name]modelTable) bool {
	table, exists := tables[r.tables[i]]
	if exists && table.source != r.meant.source(i, r.tables[i]) {
		s.violated("wrong table: %s reached %s", r.meant.sql, table.source)
	}
	return exists
}

func (s *server) access(r *request) error {
	for i := range r.tables {
		if !s.touch(r, i, s.tables) {
			return unless(false, mysql.ER_NO_SUCH_TABLE)
		}
	}
	if held, inTransaction := s.locks[r.connection]; inTransaction {
		s.locks[r.connection] = append(held, r.tables...)
	}
	return nil
}

func (s *server) create(r *request) error {
	if s.touch(r, 0, s.tables) {
		return unless(strings.Contains(r.sql, "IF NOT EXISTS"), mysql.ER_TABLE_EXISTS_ERROR)
	}
	s.tables[r.tables[0]] = modelTable{r.meant.names[0], r.sent}
	return nil
}

func (s *server) drop(r *request) error {
	for i := range r.tables {
		if !s.touch(r, i, s.tables) && !strings.Contains(r.sql, "IF EXISTS") {
			return unless(false, mysql.ER_BAD_TABLE_ERROR)
		}
	}
	for _, name := range r.tables {
		delete(s.tables, name)
	}
	return nil
}

func (s *server) dropSchema(r *request) {
	for name, table := range s.tables {
		if !strings.Contains(r.sql, name.Schema) {
			continue
		}
		if table.source.Schema != r.meant.schema {
			s.violated("wrong table: %s reached %s", r.meant.sql, table.source)
		}
		delete(s.tables, name)
	}
}

func (s *server) rename(r *request) error {
	after := maps.Clone(s.tables)
	for i := 0; i < len(r.tables); i += 2 {
		from, to := r.tables[i], r.tables[i+1]
		if _, taken := after[to]; !s.touch(r, i, after) || taken {
			return unless(false, mysql.ER_TABLE_EXISTS_ERROR)
		}
		after[to] = modelTable{r.meant.names[i+1], after[from].created}
		delete(after, from)
	}
	s.tables = after
	return nil
}

// lookUp answers the proxy's own questions. It has nothing to list for those that it does not know.
func (s *server) lookUp(r *request) (rows [][]string) {
	asks := func(text string) bool { return strings.Contains(r.sql, text) }
	about := func(name routing.Name) bool {
		return asks("'"+name.Schema+"'") && (!asks("TABLE_NAME = ") || asks("'"+name.Table+"'"))
	}
	switch {
	case asks("@@session.sql_mode"):
		return [][]string{{"", "utf8mb4", "utf8mb4", "0"}}
	case asks("PROCESSLIST"):
		return s.processes(r)
	case asks(".SCHEMATA"):
		return [][]string{{"archive", "utf8mb4_bin"}, {"attic", "utf8mb4_bin"}}
	}
	for name, table := range s.tables {
		switch {
		case asks(".TABLES") && about(name):
			rows = append(rows, []string{name.Schema, name.Table, "BASE TABLE"})
		case asks(".COLUMNS") && about(name):
			rows = append(rows, []string{fmt.Sprint("c", table.created), "int"})
		}
	}
	return rows
}

func (s *server) processes(asking *request) (rows [][]string) {
	if _, rest, found := strings.Cut(asking.sql, "WHERE ID = "); found {
		id, _ := strconv.ParseUint(strings.Fields(rest)[0], 10, 32)
		switch {
		case s.runs(uint32(id)):
			return [][]string{{"Query"}}
		case s.open[uint32(id)]:
			return [][]string{{"Sleep"}}
		}
		return nil
	}
	isSought := func(n routing.Name) bool {
		return strings.Contains(asking.sql, hex.EncodeToString([]byte("`"+n.Schema+"`.`"+n.Table+"`")))
	}
	var seconds float64
	if _, rest, found := strings.Cut(asking.sql, "TIME >= "); found {
		_, _ = fmt.Sscan(rest, &seconds)
	}
	for _, r := range s.queue {
		matches := strings.Contains(asking.sql, "INFO IS NOT NULL") || slices.ContainsFunc(r.tables, isSought)
		if matches && time.Since(r.arrived).Seconds() >= seconds {
			rows = append(rows, []string{fmt.Sprint(r.connection)})
		}
	}
	return rows
}

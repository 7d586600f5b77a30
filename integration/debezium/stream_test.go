package debezium

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// eventStream builds events as Debezium's documentation shows them. Each call adds to it and returns it.
type eventStream struct {
	lines []string
	pos   int
	time  int // the envelope's ts_ms
}

func (s *eventStream) String() string { return s.between(0, len(s.lines)) }

func (s *eventStream) between(from, to int) string {
	return strings.Join(s.lines[from:to], "\n") + "\n"
}

func (s *eventStream) add(line string) *eventStream {
	s.lines = append(s.lines, line)
	return s
}

// next moves on in the binary log.
func (s *eventStream) next() *eventStream {
	s.pos += 100
	return s
}

func (s *eventStream) source(name, snapshot string, row int) string {
	db, table, _ := strings.Cut(name, ".")
	server := 0
	if snapshot == "false" {
		server = 1
	}
	// The log's number outgrows its padding on the way.
	return fmt.Sprintf(`{"connector":"mysql","name":"shop","snapshot":%q,"db":%q,"table":%q,"server_id":%d,"file":"binlog.%06d","pos":%d,"row":%d}`,
		snapshot, db, table, server, 999999+s.pos/1000, 4+s.pos%1000, row)
}

// at adds a row event at the current position.
func (s *eventStream) at(row int, snapshot, op, table, before, after string) *eventStream {
	return s.add(fmt.Sprintf(`{"before":%s,"after":%s,"source":%s,"op":%q,"ts_ms":%d}`, before, after, s.source(table, snapshot, row), op, s.time))
}

func (s *eventStream) create(table, after string) *eventStream {
	return s.next().at(0, "false", "c", table, "null", after)
}

func (s *eventStream) update(table, before, after string) *eventStream {
	return s.next().at(0, "false", "u", table, before, after)
}

func (s *eventStream) delete(table, before string) *eventStream {
	return s.next().at(0, "false", "d", table, before, "null").add("null")
}

func (s *eventStream) changeKey(table, before, after string) *eventStream {
	return s.delete(table, before).at(0, "false", "c", table, "null", after)
}

func (s *eventStream) truncate(table string) *eventStream {
	return s.next().at(0, "false", "t", table, "null", "null")
}

// read adds snapshot rows without the marks for the first and last that newer connectors set.
func (s *eventStream) read(table string, rows ...string) *eventStream {
	for _, row := range rows {
		s.at(0, "true", "r", table, "null", row)
	}
	return s
}

func (s *eventStream) schemaChange(snapshot, database string, statements ...string) *eventStream {
	for _, ddl := range statements {
		text, _ := json.Marshal(ddl)
		s.add(fmt.Sprintf(`{"source":%s,"databaseName":%q,"ddl":%s}`, s.source(database, snapshot, 0), database, text))
	}
	return s
}

func (s *eventStream) ddl(database, statements string) *eventStream {
	return s.next().schemaChange("false", database, statements)
}

// snapshot begins a snapshot of tables, each given as its name and definition.
func (s *eventStream) snapshot(database string, tables ...string) *eventStream {
	s.next().schemaChange("true", "", "SET character_set_server=utf8mb4, collation_server=utf8mb4_0900_ai_ci")
	for _, table := range tables {
		s.schemaChange("true", database, fmt.Sprintf("DROP TABLE IF EXISTS `%s`.`%s`", database, strings.Fields(table)[0]))
	}
	s.schemaChange("true", database, "DROP DATABASE IF EXISTS `"+database+"`", "CREATE DATABASE `"+database+"` CHARSET utf8mb4", "USE `"+database+"`")
	for _, table := range tables {
		s.schemaChange("true", database, "CREATE TABLE "+table)
	}
	return s
}

// eventTarget runs apply again and again with one ledger. Every source table goes to archive.{schema}_{table}.
type eventTarget struct {
	harness.Endpoint
	t     *testing.T
	state string
}

func newEventTarget(t *testing.T, flavor harness.Flavor) eventTarget {
	return eventTarget{harness.Shared(t, flavor).Endpoint, t, harness.Dir(t)}
}

func (e eventTarget) command(input string, args ...string) *harness.Cmd {
	return harness.Tableroute(e.t, append([]string{
		"apply", "--route", "*.*=archive.{schema}_{table}", "--target", e.URL() + "?tls=disabled", "--state-dir", e.state,
	}, args...)...).Input(input)
}

// apply returns the summary.
func (e eventTarget) apply(input string, args ...string) string {
	e.t.Helper()
	return e.command(input, args...).Output()
}

func (e eventTarget) wantStop(input string, fragments ...string) harness.Result {
	e.t.Helper()
	result := e.command(input).Run()
	harness.Equal(e.t, result.Code, 1)
	harness.Contains(e.t, result.Stderr, fragments...)
	return result
}

// want compares a table of archive with rows written as "1,a 2,b".
func (e eventTarget) want(table, want string) {
	e.t.Helper()
	harness.Equal(e.t, e.rows(table), want)
}

func (e eventTarget) rows(table string) string {
	e.t.Helper()
	var rows []string
	for _, row := range e.Rows(e.t, "SELECT * FROM archive."+table) {
		rows = append(rows, strings.Join(row, ","))
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

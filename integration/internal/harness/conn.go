package harness

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// Null is how Rows shows SQL's NULL.
const Null = "NULL"

// Conn is one go-sql-driver connection. A statement with arguments is sent as a binary prepared statement.
// Try and TryRows return errors; the other methods fail the test.
type Conn struct {
	SQL *sql.Conn

	db     *sql.DB
	t      T
	ctx    context.Context
	cancel context.CancelFunc
}

// Close hangs up, also while a statement runs. It is called after the test in any case.
func (c *Conn) Close() {
	c.cancel()
	_ = c.SQL.Close()
	_ = c.db.Close()
}

// Try runs a statement and returns its error.
func (c *Conn) Try(statement string, args ...any) error {
	_, err := c.SQL.ExecContext(c.ctx, statement, args...)
	return err
}

// Exec runs a statement and returns the number of rows that it affected.
func (c *Conn) Exec(statement string, args ...any) int64 {
	c.t.Helper()
	result, err := c.SQL.ExecContext(c.ctx, statement, args...)
	if err != nil {
		c.t.Fatalf("%.300s: %v", statement, err)
	}
	affected, err := result.RowsAffected()
	Check(c.t, err)
	return affected
}

// ExecAll runs statements in order, and fails the test at the first error.
func (c *Conn) ExecAll(statements ...string) {
	c.t.Helper()
	for _, statement := range statements {
		c.Exec(statement)
	}
}

// TryRows runs a query and returns its rows as text.
func (c *Conn) TryRows(query string, args ...any) ([][]string, error) {
	return collect(c.SQL.QueryContext(c.ctx, query, args...))
}

// Rows runs a query and returns its rows as text.
func (c *Conn) Rows(query string, args ...any) [][]string {
	c.t.Helper()
	rows, err := c.TryRows(query, args...)
	if err != nil {
		c.t.Fatalf("%.300s: %v", query, err)
	}
	return rows
}

// Column returns the first column of a query.
func (c *Conn) Column(query string, args ...any) []string {
	c.t.Helper()
	return firstColumn(c.Rows(query, args...))
}

// Value returns the answer of a query that has one row of one column.
func (c *Conn) Value(query string, args ...any) string {
	c.t.Helper()
	return onlyValue(c.t, query, c.Rows(query, args...))
}

func collect(rows *sql.Rows, err error) ([][]string, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return ScanRows(rows)
}

// ScanRows reads the current result set as text.
func ScanRows(rows *sql.Rows) ([][]string, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]sql.NullString, len(columns))
	pointers := make([]any, len(columns))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	var table [][]string
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
			if !cell.Valid {
				row[i] = Null
			}
		}
		table = append(table, row)
	}
	return table, rows.Err()
}

func firstColumn(rows [][]string) []string {
	var column []string
	for _, row := range rows {
		column = append(column, row[0])
	}
	return column
}

func onlyValue(t T, query string, rows [][]string) string {
	t.Helper()
	if len(rows) != 1 || len(rows[0]) != 1 {
		t.Fatalf("%.300s: got %.100q, want one value", query, rows)
	}
	return rows[0][0]
}

// ErrorCode returns the MySQL error number in a go-sql-driver error, or 0 if there is none.
func ErrorCode(err error) uint16 {
	if serverErr, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return serverErr.Number
	}
	return 0
}

// WantError checks that err is the given MySQL error and that its text holds every fragment.
func WantError(t T, err error, code uint16, fragments ...string) {
	t.Helper()
	if err == nil || ErrorCode(err) != code {
		t.Fatalf("got error %v, want number %d", err, code)
	}
	Contains(t, err.Error(), fragments...)
}

// Contains checks that text holds every fragment.
func Contains(t T, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("%q is missing from:\n%s", fragment, tail(text))
		}
	}
}

// Equal checks that two values are deeply equal.
func Equal[V any](t T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got: %.2000s\nwant: %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

package sqlconn

import (
	"context"
	"errors"
	"iter"
	"strings"
)

// Result is what a statement without rows reports.
type Result struct {
	AffectedRows uint64
	Warnings     uint16
	Info         string // such as "Records: 3  Duplicates: 2  Warnings: 0"
}

// Row holds a value for each column, with nil for NULL. It is valid until the next row is read.
type Row [][]byte

// Strings copies the row, with "" for NULL.
func (r Row) Strings() []string {
	values := make([]string, len(r))
	for i, value := range r {
		values[i] = string(value)
	}
	return values
}

// Exec runs statements one by one, up to the first that fails.
func (c *Conn) Exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := send(ctx, c, statement, &reply{}); err != nil {
			return err
		}
	}
	return nil
}

// Script sends one statement, or with Options.Scripts several joined by semicolons, in one round trip.
// It returns the results of those before the first that fails.
func (c *Conn) Script(ctx context.Context, script []byte) ([]Result, error) {
	var r reply
	err := send(ctx, c, script, &r)
	return r.results, err
}

// Query returns all the rows of a statement, with "" for NULL.
func (c *Conn) Query(ctx context.Context, query string) ([][]string, error) {
	var rows [][]string
	err := send(ctx, c, query, &reply{onRow: func(row Row) error {
		rows = append(rows, row.Strings())
		return nil
	}})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// Value returns the first value of a query's first row, or "" if there is none.
func (c *Conn) Value(ctx context.Context, query string) (string, error) {
	rows, err := c.Query(ctx, query)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// Record maps the names of columns, in lower case, to their values, with "" for NULL.
type Record map[string]string

// Records is Query for statements such as SHOW, whose columns vary between servers.
func (c *Conn) Records(ctx context.Context, query string) ([]Record, error) {
	var records []Record
	r := &reply{}
	r.onRow = func(row Row) error {
		record := make(Record, len(row))
		for i, value := range row {
			record[strings.ToLower(r.columns[i])] = string(value)
		}
		records = append(records, record)
		return nil
	}
	if err := send(ctx, c, query, r); err != nil {
		return nil, err
	}
	return records, nil
}

var errStoppedEarly = errors.New("its reader stopped before the last row")

// Rows yields a query's rows as they arrive, in constant memory. Stopping early loses the connection.
func (c *Conn) Rows(ctx context.Context, query string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		stopped := false
		err := send(ctx, c, query, &reply{onRow: func(row Row) error {
			stopped = !yield(row, nil)
			if stopped {
				return errStoppedEarly
			}
			return nil
		}})
		if err != nil && !stopped {
			yield(nil, err)
		}
	}
}

// Bind returns Query with a context, for code that takes a plain function.
func (c *Conn) Bind(ctx context.Context) func(query string) ([][]string, error) {
	return func(query string) ([][]string, error) { return c.Query(ctx, query) }
}

package move

import (
	"cmp"
	"context"
	"slices"

	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/rewrite"
)

// client speaks to the target in source names, as one that is connected to the proxy does.
type client struct {
	ctx     context.Context
	conn    *sqlconn.Conn
	session *rewrite.Session
}

func newClient(ctx context.Context, conn *sqlconn.Conn, rewriter *rewrite.Rewriter) (*client, error) {
	c := &client{ctx: ctx, conn: conn}
	c.session = rewriter.NewSession(conn.Server().Version, c)
	if _, err := c.session.Login(nil, sqlconn.DefaultCollation); err != nil {
		return nil, err
	}
	return c, c.session.LoggedIn()
}

// Query and InTransaction make the client its session's [rewrite.Target].
func (c *client) Query(sql string) ([][]string, error) { return c.conn.Query(c.ctx, sql) }

func (c *client) InTransaction() bool { return false }

// query routes a statement, runs it, and returns its rows with source names.
func (c *client) query(sql string) ([][]string, error) {
	step, err := c.session.Query([]byte(sql), false)
	if err != nil {
		return nil, err
	}
	var rows [][]string
	var outcome error
	for row, err := range c.conn.Rows(c.ctx, step.SQL.String()) {
		outcome, row = err, slices.Clone(row)
		if err == nil && (!step.RestoresRows() || step.RestoreRow(row)) {
			rows = append(rows, row.Strings())
		}
	}
	return rows, cmp.Or(step.Done(outcome), outcome)
}

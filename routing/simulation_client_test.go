package routing_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

var (
	simulatedSchemas = []string{"sales", "crm"}
	simulatedTables  = []string{"a", "b", "c"}
)

// statement is SQL in source names.
type statement struct {
	sql    string
	names  []routing.Name
	schema string // of DROP DATABASE
}

func write(format string, names ...routing.Name) statement {
	for _, name := range names {
		format = strings.Replace(format, "?", name.String(), 1)
	}
	return statement{sql: format, names: names}
}

// source returns what the statement means by its ith table.
func (s statement) source(i int, target routing.Name) routing.Name {
	if s.schema != "" {
		return routing.Name{Schema: s.schema, Table: target.Table}
	}
	return s.names[i]
}

// randomStatement mostly names tables by their true sources, so that it gets past the ledger.
func randomStatement(random *rand.Rand, tables map[routing.Name]modelTable) statement {
	var n [3]routing.Name
	for i, at := range random.Perm(len(simulatedTables)) {
		n[i] = routing.Name{Schema: simulatedSchemas[random.IntN(2)], Table: simulatedTables[at]}
		if table, exists := tables[routing.Name{Schema: "archive", Table: n[i].Table}]; exists && random.IntN(5) > 0 {
			n[i] = table.source
		}
	}
	in := func(schema, table routing.Name) routing.Name {
		return routing.Name{Schema: schema.Schema, Table: table.Table}
	}
	spare := routing.Name{Schema: n[0].Schema, Table: "spare"}
	choices := []func() statement{
		func() statement { return write("CREATE TABLE ? (id INT)", n[0]) },
		func() statement { return write("CREATE TABLE IF NOT EXISTS ? (id INT)", n[0]) },
		func() statement { return write("CREATE TABLE IF NOT EXISTS ? (id INT)", n[0]) },
		func() statement { return write("DROP TABLE ?", n[0]) },
		func() statement { return write("DROP TABLE IF EXISTS ?, ?", n[0], n[1]) },
		func() statement { return write("RENAME TABLE ? TO ?", n[0], in(n[0], n[1])) },
		func() statement {
			return write("RENAME TABLE ? TO ?, ? TO ?", n[0], in(n[0], n[2]), n[1], in(n[1], n[0]))
		},
		func() statement {
			return write("RENAME TABLE ? TO ?, ? TO ?, ? TO ?",
				n[0], spare, n[1], in(n[1], n[0]), spare, in(n[0], n[1]))
		},
		func() statement { return write("DELETE FROM ?", n[0]) },
		func() statement { return write("DELETE FROM ?", n[0]) },
		func() statement { return write("SELECT 1 FROM ?, ?", n[0], n[1]) },
		func() statement { return write([]string{"BEGIN", "COMMIT"}[random.IntN(2)]) },
		func() statement { return statement{sql: "DROP DATABASE IF EXISTS " + n[0].Schema, schema: n[0].Schema} },
	}
	return choices[random.IntN(len(choices))]()
}

// client is a connection through a proxy. Its goroutine runs the real rewriter and ledger,
// and stops for the scheduler before each request and before each reply.
type client struct {
	world   *simulation
	proxy   *proxy
	id      uint32
	session *rewrite.Session
	rules   *rewrite.Rewriter
	work    chan statement

	// Guarded by the simulation's lock.
	current  *statement
	began    int
	unsent   *request
	awaited  *request
	answer   *reply
	lost     bool
	finished error // how the last statement ended
}

func (c *client) String() string { return fmt.Sprintf("connection %d", c.id) }

func (c *client) ConnectionID() uint32 { return c.id }

func (c *client) ClientLeft() bool {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	return c.lost
}

func (c *client) InTransaction() bool {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	return c.inTransaction()
}

func (c *client) inTransaction() bool {
	_, open := c.world.server.locks[c.id]
	return open
}

func (c *client) Query(sql string) ([][]string, error) {
	c.world.mu.Lock()
	if c.lost {
		c.world.mu.Unlock()
		return nil, errLost
	}
	r := &request{connection: c.id, sql: sql, meant: *c.current, reply: make(chan reply, 1)}
	c.unsent = r
	c.world.mu.Unlock()
	answer := <-r.reply
	return answer.rows, answer.err
}

// start runs a statement, under the proxy's present rules unless a transaction is open.
func (c *client) start(s statement) {
	c.current, c.began = &s, c.world.step
	if rules := c.proxy.rewriter; rules != c.rules && !c.inTransaction() {
		c.session.SetRewriter(rules)
		c.rules = rules
	}
	c.work <- s
}

func (c *client) run() {
	for s := range c.work {
		step, err := c.session.Query([]byte(s.sql), false)
		if err == nil {
			_, err = c.Query(step.SQL.String())
			_ = step.Done(err) // A failure of the store is the ledger's to make good.
		}
		c.world.mu.Lock()
		c.world.ended(c, err)
		c.world.mu.Unlock()
	}
}

func (c *client) deliver() {
	c.awaited.reply <- *c.answer
	c.awaited, c.answer = nil, nil
}

// lose breaks the connection, wherever its request is.
func (c *client) lose() {
	if !c.lost {
		close(c.work)
	}
	c.lost = true
	c.world.server.disconnect(c.id)
	for _, r := range []*request{c.unsent, c.awaited} {
		if r != nil {
			r.reply <- reply{err: errLost}
		}
	}
	c.unsent, c.awaited, c.answer = nil, nil, nil
}

// Package catalog reads, and remembers for a while, how the objects on the shadow's server are defined.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

const (
	// Between these two intervals, the server's DDL counters are read as often as it takes to see all DDL that preceded a statement.
	minCheckInterval = 50 * time.Millisecond
	maxCheckInterval = time.Second
	// maxAge covers what the counters miss: DDL that was still running, or that ran on another node of a cluster.
	maxAge = 30 * time.Second

	ddlCounters = "SHOW GLOBAL STATUS WHERE Variable_name REGEXP '^Com_(create|alter|drop|rename)_'"
)

type object struct {
	kind routing.Kind
	name routing.Name
}

// Catalog has a connection of its own, which it opens when first needed. It is safe for concurrent use.
type Catalog struct {
	ctx     context.Context
	url     dburl.URL
	timeout time.Duration
	reader  *reader

	mu        sync.Mutex
	conn      *client.Conn
	unwatch   func() bool
	foldsCase bool
	lost      error

	counters           string
	checked, forgotten time.Time
	definitions        map[object]*Definition
	tables             map[routing.Name]*Table
	children           map[routing.Name][]routing.Name // nil until read
}

// New returns a Catalog whose queries end with ctx, or after timeout.
func New(ctx context.Context, url dburl.URL, timeout time.Duration) *Catalog {
	c := &Catalog{ctx: ctx, url: url, timeout: timeout, reader: newReader()}
	c.forget()
	return c
}

// Close hangs up.
func (c *Catalog) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
}

// Err returns why the server could not be reached, if that has ever happened.
func (c *Catalog) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lost
}

// FoldsCase reports whether the server compares names in lower case. It is known after Refresh.
func (c *Catalog) FoldsCase() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.foldsCase
}

// Refresh makes later answers reflect all DDL that had ended by the given time.
func (c *Catalog) Refresh(asOf time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checked.After(asOf) && time.Since(c.checked) < maxCheckInterval {
		return nil
	}
	time.Sleep(time.Until(c.checked.Add(minCheckInterval)))
	c.checked = time.Now()
	rows, err := c.query(ddlCounters)
	if counters := fmt.Sprint(rows); counters != c.counters || time.Since(c.forgotten) > maxAge {
		c.counters = counters
		c.forget()
	}
	return err
}

// Forget drops what is remembered. It follows the mirror's own DDL.
func (c *Catalog) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget()
}

func (c *Catalog) forget() {
	c.definitions, c.tables, c.children = map[object]*Definition{}, map[routing.Name]*Table{}, nil
	c.forgotten = time.Now()
}

// row maps the names of columns to their values, with "" for NULL.
type row map[string]string

// query tries a second time if an old connection fails, as the server may have closed it for being idle.
func (c *Catalog) query(sql string) ([]row, error) {
	for c.lost == nil {
		isOld := c.conn != nil
		if !isOld {
			if c.lost = c.connect(); c.lost != nil {
				break
			}
		}
		rows, err := c.execute(sql)
		if err == nil || mysqlerr.IsRefusal(err) && !mysqlerr.HasCode(err, idleTimeout) {
			return rows, err
		}
		if c.hangUp(); !isOld || errors.Is(err, errSilent) {
			c.lost = err
		}
	}
	return nil, c.lost
}

const idleTimeout = 4031 // ER_CLIENT_INTERACTION_TIMEOUT

var errSilent = errors.New("the shadow has not answered within shadow.timeout")

func (c *Catalog) connect() error {
	conn, err := c.url.Dial(c.ctx)
	if err != nil {
		return err
	}
	c.conn, c.unwatch = conn, context.AfterFunc(c.ctx, func() { _ = conn.Conn.Conn.Close() })
	if _, err := c.execute("SET sql_mode = '', autocommit = 1, sql_select_limit = 18446744073709551615"); err != nil {
		return err
	}
	rows, err := c.execute("SELECT @@lower_case_table_names AS folds")
	c.foldsCase = len(rows) == 1 && rows[0]["folds"] != "0"
	return err
}

func (c *Catalog) hangUp() {
	if c.conn != nil {
		c.unwatch()
		_ = c.conn.Quit()
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *Catalog) execute(sql string) ([]row, error) {
	deadline := time.Now().Add(c.timeout)
	_ = c.conn.SetDeadline(deadline) // fails only if the connection is closed, as Execute then does
	result, err := c.conn.Execute(sql)
	if err != nil && time.Now().After(deadline) {
		return nil, errSilent
	}
	if err != nil {
		return nil, err
	}
	defer result.Close()
	if result.Resultset == nil {
		return nil, nil
	}
	rows := make([]row, len(result.Values))
	for i, values := range result.Values {
		rows[i] = row{}
		for j, field := range result.Fields {
			switch value := values[j].Value().(type) {
			case nil:
			case []byte:
				rows[i][string(field.Name)] = string(value)
			default:
				rows[i][string(field.Name)] = fmt.Sprint(value)
			}
		}
	}
	return rows, nil
}

func (c *Catalog) fold(name routing.Name) routing.Name {
	if c.foldsCase {
		return name.Fold()
	}
	return name
}

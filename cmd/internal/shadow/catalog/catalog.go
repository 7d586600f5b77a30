// Package catalog reads, and remembers for a while, how the objects on the shadow's server are defined.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

const (
	// Between these two intervals, the server's DDL counters are read
	// as often as it takes to see all DDL that preceded a statement.
	minCheckInterval = 50 * time.Millisecond
	maxCheckInterval = time.Second
	// maxAge covers what the counters miss: DDL that was still running, or that ran on another node of a cluster.
	maxAge = 30 * time.Second

	ddlCounters = "SHOW GLOBAL STATUS WHERE Variable_name REGEXP '^Com_(create|alter|drop|rename)_'"
)

// ErrUnreachable means that the server did not answer. Asking again later may work.
var ErrUnreachable = errors.New("the shadow is out of reach")

type object struct {
	kind routing.Kind
	name routing.Name
}

// Options say which server a Catalog reads.
type Options struct {
	URL     dburl.URL
	Timeout time.Duration
	// OnRiskyRestart, if set, is called when a server that may lose commits in a crash is found to have restarted.
	OnRiskyRestart func()
}

// Catalog has a connection of its own, which it opens when needed. It is safe for concurrent use.
type Catalog struct {
	ctx      context.Context
	options  Options
	failures atomic.Uint64
	server   atomic.Pointer[sqlconn.Server]

	mu       sync.Mutex
	conn     *sqlconn.Conn
	answered time.Time // last

	counters           string
	checked, forgotten time.Time
	definitions        map[object]*Definition
	tables             map[routing.Name]*Table
	foreignKeys        map[routing.Name][]inspect.ForeignKey // nil until read
}

// New returns a Catalog whose queries end with ctx.
func New(ctx context.Context, options Options) *Catalog {
	c := &Catalog{ctx: ctx, options: options}
	c.server.Store(&sqlconn.Server{})
	c.forget()
	return c
}

// Close hangs up.
func (c *Catalog) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
}

// Failures counts the times that the server was out of reach.
func (c *Catalog) Failures() uint64 { return c.failures.Load() }

// Server describes the server. It is empty before the first answer.
func (c *Catalog) Server() sqlconn.Server { return *c.server.Load() }

// FoldsCase reports whether the server compares names in lower case. It is known after Refresh.
func (c *Catalog) FoldsCase() bool { return c.server.Load().FoldsCase }

// Refresh makes later answers reflect all DDL that had ended by the given time, and any that is a second old.
func (c *Catalog) Refresh(asOf time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checked.After(asOf) && time.Since(c.checked) < maxCheckInterval {
		return nil
	}
	time.Sleep(time.Until(c.checked.Add(minCheckInterval)))
	started := time.Now()
	rows, err := c.query(ddlCounters)
	if errors.Is(err, ErrUnreachable) {
		return err
	}
	c.checked = started
	if counters := fmt.Sprint(rows); counters != c.counters || time.Since(c.forgotten) > maxAge {
		c.counters = counters
		c.forget()
	}
	return nil
}

// Forget drops what is remembered. It follows the replay's own DDL.
func (c *Catalog) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget()
}

func (c *Catalog) forget() {
	c.definitions, c.tables, c.foreignKeys = map[object]*Definition{}, map[routing.Name]*Table{}, nil
	c.forgotten = time.Now()
}

// Ping fails if the server is out of reach.
func (c *Catalog) Ping() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.query("DO 0")
	return err
}

// Kill ends one of the replay's connections, which may be gone already.
func (c *Catalog) Kill(id uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = c.query(fmt.Sprint("KILL ", id))
}

// query tries a second time if an old connection fails, as the server may have closed it for being idle.
func (c *Catalog) query(sql string) ([][]string, error) {
	if c.conn != nil {
		rows, err := c.conn.Query(c.ctx, sql)
		if !c.conn.Lost() {
			c.answered = time.Now()
			return rows, err
		}
		c.hangUp()
	}
	if err := c.connect(); err != nil {
		return nil, c.unreachable(err)
	}
	rows, err := c.conn.Query(c.ctx, sql)
	if c.conn.Lost() {
		c.hangUp()
		return nil, c.unreachable(err)
	}
	c.answered = time.Now()
	return rows, err
}

// unreachable keeps only the text of the cause, so that a refused login is not taken for a refused statement.
func (c *Catalog) unreachable(cause error) error {
	c.failures.Add(1)
	return fmt.Errorf("%w: %s", ErrUnreachable, cause.Error())
}

func (c *Catalog) connect() error {
	conn, err := sqlconn.Open(c.ctx, c.options.URL, sqlconn.Options{Timeout: c.options.Timeout})
	if err != nil {
		return err
	}
	c.conn = conn
	c.server.Store(new(conn.Server()))
	if !c.answered.IsZero() && c.options.OnRiskyRestart != nil && c.hasRestarted() && !c.isDurable() {
		c.options.OnRiskyRestart()
	}
	return nil
}

func (c *Catalog) hasRestarted() bool {
	rows, err := c.conn.Query(c.ctx, "SHOW GLOBAL STATUS LIKE 'Uptime'")
	if err != nil || len(rows) != 1 {
		return false
	}
	uptime, _ := strconv.Atoi(rows[0][1])
	return time.Duration(uptime-1)*time.Second < time.Since(c.answered) // it is rounded either way
}

func (c *Catalog) isDurable() bool {
	flushing, _ := c.conn.Value(c.ctx, "SELECT @@innodb_flush_log_at_trx_commit")
	return flushing == "1"
}

func (c *Catalog) hangUp() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *Catalog) fold(name routing.Name) routing.Name {
	if c.FoldsCase() {
		return name.Fold()
	}
	return name
}

package store

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/tableroute/tableroute/internal/dburl"
)

const packetTimeout = 15 * time.Second

// sessionSettings has the server end, within ten seconds, a transaction that a frozen proxy left open.
const sessionSettings = "SET SESSION autocommit = 1, sql_mode = 'STRICT_ALL_TABLES', wait_timeout = 10, innodb_lock_wait_timeout = 12"

// connection is a connection to MySQL that is opened again when it breaks.
type connection struct {
	url dburl.URL

	mu     sync.Mutex
	conn   *client.Conn
	closed bool
}

// use runs work, which must be safe to run twice: it is repeated if a connection from earlier has gone bad.
func (c *connection) use(ctx context.Context, work func(*client.Conn) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	if c.conn != nil {
		if err := c.attempt(work); c.conn != nil {
			return err
		}
	}
	conn, err := c.url.Dial(ctx, func(conn *client.Conn) error {
		conn.ReadTimeout, conn.WriteTimeout = packetTimeout, packetTimeout
		return nil
	})
	if err != nil {
		return err
	}
	c.conn = conn
	return c.attempt(func(conn *client.Conn) error {
		if err := execute(conn, sessionSettings); err != nil {
			return err
		}
		return work(conn)
	})
}

// attempt drops the connection after a failure, which also ends any transaction.
func (c *connection) attempt(work func(*client.Conn) error) error {
	err := work(c.conn)
	if err != nil && !errors.Is(err, ErrStale) {
		c.hangUp()
	}
	return err
}

func (c *connection) hangUp() {
	if c.conn != nil && c.conn.Quit() != nil {
		_ = c.conn.Close()
	}
	c.conn = nil
}

func (c *connection) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
	c.closed = true
}

func (c *connection) execute(statements ...string) error {
	return c.use(context.Background(), func(conn *client.Conn) error { return execute(conn, statements...) })
}

func execute(conn *client.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.Execute(statement); err != nil {
			return err
		}
	}
	return nil
}

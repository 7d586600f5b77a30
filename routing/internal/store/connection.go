package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// sessionSettings has the server end, within ten seconds, a transaction that a frozen proxy left open.
const sessionSettings = "sql_mode = 'STRICT_ALL_TABLES', wait_timeout = 10, innodb_lock_wait_timeout = 12, " +
	"lock_wait_timeout = %d"

// deadlockTries is how often work may be a deadlock's victim. Pruning and writing lock records in different orders.
const deadlockTries = 5

// connection is a connection to MySQL that is opened again when it breaks.
type connection struct {
	url     dburl.URL
	options sqlconn.Options
	open    context.Context // ends when the connection is closed for good
	cancel  context.CancelFunc

	mu   sync.Mutex
	conn *sqlconn.Conn
}

// newConnection bounds a statement's wait for a table or a backup by lockWait.
func newConnection(url dburl.URL, lockWait time.Duration) *connection {
	settings := fmt.Sprintf(sessionSettings, max(lockWait/time.Second, 1))
	c := &connection{url: url, options: sqlconn.Options{Settings: settings, Timeout: statementTimeout}}
	c.open, c.cancel = context.WithCancel(context.Background())
	return c
}

// use runs work, which must be safe to run again: it is repeated if the connection breaks, or after a deadlock.
func (c *connection) use(work func(context.Context, *sqlconn.Conn) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	for try := 1; ; try++ {
		err := c.attempt(work)
		again := isHangUp(err) && try == 1 || mysqlerr.HasCode(err, mysql.ER_LOCK_DEADLOCK) && try < deadlockTries
		if !again || time.Since(began) >= c.options.Timeout {
			return err
		}
	}
}

func (c *connection) connect() (err error) {
	if c.conn == nil {
		ctx, cancel := context.WithTimeout(c.open, c.options.Timeout)
		defer cancel()
		c.conn, err = sqlconn.Open(ctx, c.url, c.options)
	}
	return err
}

// attempt drops the connection after a failure that may have broken it or left a transaction open.
func (c *connection) attempt(work func(context.Context, *sqlconn.Conn) error) error {
	if err := c.connect(); err != nil {
		return err
	}
	err := work(c.open, c.conn)
	if err != nil && !errors.Is(err, ErrStale) {
		c.hangUp()
	}
	return err
}

func (c *connection) hangUp() {
	if c.conn != nil {
		c.conn.Close()
	}
	c.conn = nil
}

// close also interrupts a statement that is under way.
func (c *connection) close() {
	c.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
}

func (c *connection) execute(statements ...string) error {
	return c.use(func(ctx context.Context, conn *sqlconn.Conn) error { return conn.Exec(ctx, statements...) })
}

// isHangUp reports whether an error only says that the connection had ended.
func isHangUp(err error) bool {
	const idleTooLong, killed = 4031, 1927 // what MySQL and MariaDB send before they hang up
	return errors.Is(err, sqlconn.ErrLost) || mysqlerr.HasCode(err, idleTooLong, killed)
}

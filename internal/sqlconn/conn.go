// Package sqlconn is the client for the SQL that tableroute writes itself.
//
// Every connection starts from the same session settings, so that no global setting of a server, such as
// sql_select_limit or sql_mode, can change what a query means. Values come back exactly as the server printed them.
// A server's error can be had from any error with [errors.As], as a *mysql.MyError.
package sqlconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"

	"github.com/tableroute/tableroute/internal/dburl"
)

const baseSettings = "SET NAMES utf8mb4, autocommit = 1, sql_mode = '', time_zone = '+00:00', completion_type = 0, " +
	"sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_safe_updates = 0, " +
	"sql_auto_is_null = 0, sql_quote_show_create = 1"

// ErrLost means that a connection is gone. A statement that was under way may or may not have run.
var ErrLost = errors.New("the connection was lost")

// Options adjust a connection. The zero value suits one that reads.
type Options struct {
	// Settings are assignments as in SET, such as "wait_timeout = 10". They override the common ones.
	Settings string
	// Scripts lets Script send several statements at once.
	Scripts bool
	// FoundRows counts the rows that an UPDATE matched, not those that it changed.
	FoundRows bool
	// Timeout bounds each statement. Past it the connection is lost.
	Timeout time.Duration
}

// Conn is one connection. It is never replaced behind its user's back, since it may hold locks or a transaction.
// Only Close may be called concurrently. A context that ends during a statement loses the connection.
type Conn struct {
	packets *packet.Conn
	socket  net.Conn
	id      uint32
	server  Server
	timeout time.Duration

	buffer   []byte // holds one packet at a time
	status   uint16
	warnings uint16
	lost     error
}

// Open connects, logs in and sets the session up. The connection outlives ctx.
func Open(ctx context.Context, url dburl.URL, options Options) (*Conn, error) {
	socket, greeting, err := Login(ctx, url, Handshake{Capabilities: options.capabilities()})
	if err != nil {
		return nil, err
	}
	c := &Conn{packets: packet.NewConn(socket), socket: socket, id: greeting.ConnectionID, timeout: url.Timeout()}
	if err := c.setUp(ctx, options.Settings); err != nil {
		c.Close()
		return nil, fmt.Errorf("cannot set up a session on %s: %w", url, err)
	}
	c.timeout = options.Timeout
	return c, nil
}

func (o Options) capabilities() (flags uint32) {
	if o.Scripts {
		flags |= mysql.CLIENT_MULTI_STATEMENTS
	}
	if o.FoundRows {
		flags |= mysql.CLIENT_FOUND_ROWS
	}
	return flags
}

func (c *Conn) setUp(ctx context.Context, settings string) error {
	set := baseSettings
	if settings != "" {
		set += ", " + settings
	}
	if err := c.Exec(ctx, set); err != nil {
		return err
	}
	variables, err := c.Query(ctx, serverQuery)
	if err != nil {
		return err
	}
	c.server = newServer(variables)
	c.server.identity, err = c.Value(ctx, IdentityQuery)
	return err
}

// Close hangs up, which rolls back an open transaction.
func (c *Conn) Close() {
	// Saying goodbye keeps "Aborted connection" out of the server's log. Failing to is harmless.
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.socket.Write([]byte{1, 0, 0, 0, mysql.COM_QUIT})
	_ = c.socket.Close()
}

// ID returns the number by which KILL knows the connection.
func (c *Conn) ID() uint32 { return c.id }

// Server describes the server at the other end.
func (c *Conn) Server() Server { return c.server }

// Warnings returns how many the last statement that succeeded gave.
func (c *Conn) Warnings() int { return int(c.warnings) }

// InTransaction reports whether a transaction was open after the last statement that succeeded.
func (c *Conn) InTransaction() bool { return c.status&mysql.SERVER_STATUS_IN_TRANS != 0 }

// Lost reports whether the connection is known to be gone.
func (c *Conn) Lost() bool { return c.lost != nil }

// Packets hands the connection over for a command other than a query, such as reading the binary log.
// From then on only Close may be used.
func (c *Conn) Packets() *packet.Conn {
	_ = c.socket.SetDeadline(time.Time{})
	return c.packets
}

// lose closes the connection, on which a reply may be half read.
func (c *Conn) lose(cause error) error {
	if c.lost == nil {
		c.lost = fmt.Errorf("%w: %w", ErrLost, cause)
		_ = c.socket.Close()
	}
	return c.lost
}

package verify

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// side indexes the things that exist once for each server.
type side int

const (
	source side = iota
	target
)

func (s side) String() string { return [...]string{"source", "target"}[s] }

// sessionSetup makes both servers print values alike, and keeps one patient while the other sorts.
const sessionSetup = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1, sql_select_limit = 18446744073709551615, " +
	"net_write_timeout = 86400, wait_timeout = 86400"

var errConnect = errors.New("cannot connect")

// pair is a connection to each server.
type pair [2]*client.Conn

// each runs work for both sides at once.
func (p *pair) each(work func(side, *client.Conn) error) error {
	var errs [2]error
	var wg sync.WaitGroup
	for s, conn := range p {
		wg.Go(func() { errs[s] = side(s).blame(work(side(s), conn)) })
	}
	wg.Wait()
	if errs[source] != nil {
		return errs[source]
	}
	return errs[target]
}

func (s side) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s, err)
}

func (p *pair) close() {
	for s, conn := range p {
		if conn != nil {
			_ = conn.Quit()
			_ = conn.Close()
			p[s] = nil
		}
	}
}

// pool bounds the work in flight. Its pairs connect when first used.
type pool struct {
	dial [2]Dial
	idle chan *pair
}

func newPool(options Options) *pool {
	p := &pool{dial: [2]Dial{options.Source, options.Target}, idle: make(chan *pair, options.Workers)}
	for range options.Workers {
		p.idle <- new(pair)
	}
	return p
}

// use lends work a pair. After an error a reply may be half read, so the pair is closed.
func (p *pool) use(ctx context.Context, work func(*pair) error) error {
	conns := <-p.idle
	defer func() { p.idle <- conns }()
	if err := ctx.Err(); err != nil {
		return err
	}
	err := p.connect(ctx, conns)
	if err == nil {
		for _, conn := range conns {
			socket := conn.Conn.Conn
			defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
		}
		err = work(conns)
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		conns.close()
	}
	return err
}

func (p *pool) connect(ctx context.Context, conns *pair) error {
	if conns[source] != nil {
		return nil
	}
	for s, dial := range p.dial {
		conn, err := dial(ctx)
		if err == nil {
			conns[s] = conn
			_, err = conn.Execute(sessionSetup)
		}
		if err != nil {
			return fmt.Errorf("%w to the %s: %w", errConnect, side(s), err)
		}
	}
	return nil
}

func (p *pool) close() {
	for range cap(p.idle) {
		(<-p.idle).close()
	}
}

var errAbandoned = errors.New("the reader stopped")

// stream yields the rows of a query as text, with NULL as "".
func stream(conn *client.Conn, sql string) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		abandoned := false
		err := conn.ExecuteSelectStreaming(sql, new(mysql.Result), func(values []mysql.FieldValue) error {
			row := make([]string, len(values))
			for i := range values {
				switch value := &values[i]; value.Type {
				case mysql.FieldValueTypeNull:
				case mysql.FieldValueTypeString:
					row[i] = string(value.AsString())
				default:
					row[i] = value.String()
				}
			}
			if abandoned = !yield(row, nil); abandoned {
				return errAbandoned
			}
			return nil
		}, nil)
		if err != nil && !abandoned {
			yield(nil, err)
		}
	}
}

func query(conn *client.Conn, sql string) ([][]string, error) {
	var rows [][]string
	for row, err := range stream(conn, sql) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

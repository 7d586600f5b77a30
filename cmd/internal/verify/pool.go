package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// side indexes the things that exist once for each server.
type side int

const (
	source side = iota
	target
)

func (s side) String() string { return [...]string{"source", "target"}[s] }

func (s side) other() side { return 1 - s }

func (s side) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s, err)
}

// patient keeps one server waiting while the other sorts.
var patient = sqlconn.Options{
	Settings: fmt.Sprintf("net_write_timeout = 86400, wait_timeout = 86400, group_concat_max_len = %d", maxJoined),
}

var errConnect = errors.New("cannot connect")

// pair is a connection to each server.
type pair [2]*sqlconn.Conn

// each runs work for both sides at once.
func (p *pair) each(work func(side, *sqlconn.Conn) error) error {
	var errs [2]error
	var wg sync.WaitGroup
	for s, conn := range p {
		wg.Go(func() { errs[s] = side(s).blame(work(side(s), conn)) })
	}
	wg.Wait()
	return cmp.Or(errs[source], errs[target])
}

func (p *pair) close() {
	for s, conn := range p {
		if conn != nil {
			conn.Close()
			p[s] = nil
		}
	}
}

// pool bounds the work in flight. Its pairs connect when first used.
type pool struct {
	urls [2]dburl.URL
	idle chan *pair
}

func newPool(options Options, size int) *pool {
	p := &pool{urls: [2]dburl.URL{options.Source, options.Target}, idle: make(chan *pair, size)}
	for range size {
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
		err = work(conns)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		conns.close()
	}
	return err
}

func (p *pool) connect(ctx context.Context, conns *pair) (err error) {
	if conns[source] != nil {
		return nil
	}
	for s, url := range p.urls {
		conns[s], err = sqlconn.Open(ctx, url, patient)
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

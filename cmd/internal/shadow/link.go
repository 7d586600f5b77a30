package shadow

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	goclient "github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/charset"

	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/report"
	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/session"
)

// link is a client's counterpart on the shadow: a session in this process.
type link struct {
	conn    *transport.Conn
	unwatch func() bool
	options atomic.Pointer[session.Options]
	// fenced is set if the shadow's server is the target's, or may be.
	fenced   bool
	hashRows bool

	inTransaction bool
	prepared      map[uint32]preparation // by the client's id
	clock         time.Time              // as last set
	ownClock      bool                   // the client has set the clock itself
}

// preparation is the answer to a COM_STMT_PREPARE.
type preparation struct {
	id      uint32
	failure report.Outcome
}

var errLoop = errors.New("shadow.target is this proxy; give it the address of a server")

func (m *Mirror) dial(who *client, rules *generation) (*link, error) {
	l := &link{prepared: map[uint32]preparation{}, hashRows: m.options.CompareResults}
	l.options.Store(rules.open)
	var socket net.Conn
	open := func(context.Context) (_ net.Conn, err error) {
		socket, err = session.Connect(l.options.Load)
		return socket, err
	}
	login, err := m.options.URL.DialThrough(m.ctx, open, who.imitate)
	if err != nil {
		return nil, err
	}
	l.conn = transport.NewConn(socket, transport.Server)
	l.unwatch = context.AfterFunc(m.ctx, func() { l.conn.Abort(context.Cause(m.ctx)) })
	l.conn.SetDeadline(time.Now().Add(m.options.Timeout))
	server, err := l.identity()
	if _, isOurs := m.clients.Load(connectionID{server, login.GetConnectionID()}); isOurs && server != "" {
		err = errLoop
	}
	if err != nil {
		l.close()
		return nil, err
	}
	l.fenced = m.options.SameServer || server == who.server || server == "" || who.server == ""
	return l, nil
}

// imitate makes a login like the client's in all that changes what statements do, and as plain as can be otherwise.
func (who *client) imitate(conn *goclient.Conn) error {
	conn.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES | mysql.CLIENT_DEPRECATE_EOF)
	err := errors.Join(conn.SetCapability(mysql.CLIENT_MULTI_RESULTS), conn.SetCapability(mysql.CLIENT_PS_MULTI_RESULTS))
	for _, flag := range []uint32{mysql.CLIENT_FOUND_ROWS, mysql.CLIENT_IGNORE_SPACE, mysql.CLIENT_LOCAL_FILES} {
		if who.capabilities.Has(flag) {
			err = errors.Join(err, conn.SetCapability(flag))
		}
	}
	// For one that it does not know, such as 0, a server takes its default; utf8mb4 is the likeliest.
	if collation, unknown := charset.GetCollationByID(int(who.collation)); unknown == nil {
		err = errors.Join(err, conn.SetCollation(collation.Name))
	}
	return err
}

func (l *link) identity() (string, error) {
	cells := make([][]byte, 1)
	var server string
	_, err := l.exchange(query(identityQuery), nil, func(row []byte) {
		if wire.ParseTextRow(row, cells) == nil {
			server = string(cells[0])
		}
	})
	return server, err
}

// follow makes the session take the given rules, as soon as it is outside a transaction.
func (l *link) follow(rules *generation) {
	if l.fenced {
		l.options.Store(rules.fenced)
	} else {
		l.options.Store(rules.open)
	}
}

func query(sql string) []byte { return append(wire.QueryPrefix(0), sql...) }

// run sends a statement of the mirror's own, which must succeed.
func (l *link) run(sql string) error {
	outcome, err := l.exchange(query(sql), nil, nil)
	if err == nil && outcome.Error != 0 {
		return fmt.Errorf("the shadow answered %s with error %d %s", sql, outcome.Error, outcome.Refusal)
	}
	return err
}

// replay sends a recorded request. An error means that the connection is lost.
func (l *link) replay(r *request) (report.Outcome, error) {
	switch r.command[0] {
	case mysql.COM_STMT_PREPARE:
		p, err := l.prepare(r.command)
		l.prepared[r.preparedID] = p
		return p.failure, err
	case mysql.COM_STMT_EXECUTE, mysql.COM_STMT_CLOSE:
		return l.onPrepared(r)
	case mysql.COM_RESET_CONNECTION:
		clear(l.prepared)
		l.clock, l.ownClock = time.Time{}, false
	}
	return l.compare(r)
}

func (l *link) onPrepared(r *request) (report.Outcome, error) {
	id, _ := wire.ParseStatementID(r.command)
	p, closes := l.prepared[id], r.command[0] == mysql.COM_STMT_CLOSE
	if closes {
		delete(l.prepared, id)
	}
	if p.failure.Error != 0 {
		return p.failure, nil
	}
	wire.SetStatementID(r.command, p.id)
	if closes {
		l.conn.SetSequence(0)
		return report.Outcome{}, l.conn.Send(r.command)
	}
	for _, data := range r.longData {
		wire.SetStatementID(data, p.id)
		l.conn.SetSequence(0)
		if err := l.conn.WritePacket(data); err != nil {
			return report.Outcome{}, err
		}
	}
	return l.compare(r)
}

func (l *link) close() {
	l.unwatch()
	_ = l.conn.Close() // on which the session says goodbye to the shadow
}

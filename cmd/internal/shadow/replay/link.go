package replay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

// imitated are the capabilities that change what statements do. A link is as plain as can be otherwise.
const imitated = mysql.CLIENT_FOUND_ROWS | mysql.CLIENT_IGNORE_SPACE | mysql.CLIENT_LOCAL_FILES

const (
	commitSQL   = "COMMIT AND NO CHAIN NO RELEASE"
	rollBackSQL = "ROLLBACK AND NO CHAIN NO RELEASE"
)

var (
	// errLost means that a link is gone. What was sent last may have run, unless the error is also errNotSent.
	errLost    = errors.New("the connection to the shadow was lost")
	errNotSent = errors.New("it was closed")
)

// link is a client's counterpart on a server: a session in this process.
type link struct {
	conn      *transport.Conn
	unwatch   func() bool
	options   atomic.Pointer[session.Options]
	stopwatch stopwatch
	id        uint32 // the server's, as KILL takes it
	// fenced is set if the server is the target's, or may be.
	fenced bool
	// watch is called before each exchange, and what it returns after it.
	watch func() (stop func())

	inTransaction bool
	used          time.Time              // last
	prepared      map[uint32]preparation // by the client's id
	clock         record.Time            // as last set
	ownClock      bool                   // the client has set the clock itself
	hasher        record.Hasher
}

// stopwatch is a [session.Observer] that keeps the time of the last statement. So the shadow is timed where
// the target was, next to its socket, and the way through this process does not count against it.
type stopwatch struct{ elapsed atomic.Int64 }

func (s *stopwatch) Statements(_ string, _ int, _ bool, elapsed time.Duration) {
	s.elapsed.Store(int64(elapsed))
}

func (*stopwatch) Refusal(routing.Cause) {}

// preparation is the answer to a COM_STMT_PREPARE.
type preparation struct {
	id      uint32
	failure answer
}

// dial logs in as a client did. The link is cut when ctx ends.
func dial(ctx context.Context, to route, who record.Client) (*link, error) {
	l := &link{prepared: map[uint32]preparation{}, watch: func() func() { return func() {} }}
	first := *to.options
	first.Observer = &l.stopwatch // which the session keeps, whatever options follow
	l.options.Store(&first)
	handshake := sqlconn.Handshake{
		Capabilities: uint32(who.Capabilities)&imitated | mysql.CLIENT_PS_MULTI_RESULTS,
		Open:         func(context.Context) (net.Conn, error) { return session.Connect(l.options.Load) },
	}
	if who.Collation <= 0xff { // the others are all of utf8mb4
		handshake.Collation = uint8(who.Collation)
	}
	socket, greeting, err := sqlconn.Login(ctx, to.URL, handshake)
	if err != nil {
		return nil, err
	}
	l.conn, l.id = transport.NewConn(socket, transport.Server), greeting.ConnectionID
	l.unwatch = context.AfterFunc(ctx, func() {
		l.conn.Abort(context.Cause(ctx))
		_ = socket.Close()
	})
	return l, nil
}

func (l *link) close() {
	l.unwatch()
	_ = l.conn.Close() // on which the session says goodbye to the server
}

func (l *link) identity() (record.ServerID, error) {
	var rows table
	_, err := l.exchange(query(sqlconn.IdentityQuery), nil, &rows)
	if len(rows.rows) != 1 {
		return 0, err
	}
	return record.ServerIDOf(rows.rows[0][0]), err
}

func query(sql string) []byte { return append(wire.QueryPrefix(0), sql...) }

// try sends a statement of the replay's own, which may fail.
func (l *link) try(sql string) error {
	_, err := l.exchange(query(sql), nil, nil)
	return err
}

// run sends a statement of the replay's own, which must succeed.
func (l *link) run(sql string) error {
	a, err := l.exchange(query(sql), nil, nil)
	if err == nil && a.Error != 0 {
		return fmt.Errorf("the shadow answered %s with error %d %s", sql, a.Error, a.refusal)
	}
	return err
}

// replay sends a recorded request.
func (l *link) replay(r *record.Request, hashRows bool) (answer, error) {
	var rows rowReader
	if hashRows && r.Outcome.HasDigest {
		l.hasher.Reset(r.Command[0] == mysql.COM_STMT_EXECUTE, r.Statement.Has(profile.Sorts))
		rows = &l.hasher
	}
	a, err := l.send(r, rows)
	if rows != nil {
		a.HasDigest, a.Digest = true, l.hasher.Digest()
		a.Digest.Columns = slices.Clone(a.Digest.Columns)
	}
	if err != nil || r.Outcome.Error != 0 {
		return a, err
	}
	switch s := r.Statement; {
	case r.Command[0] == mysql.COM_RESET_CONNECTION:
		clear(l.prepared)
		l.clock, l.ownClock = 0, false
	case a.Error != 0 && changesSchema(r): // so that bare names fail, rather than mean the old schema's tables
		err = l.run("USE information_schema")
	case s != nil && s.Has(profile.SetsClock):
		l.clock, l.ownClock = 0, !strings.HasSuffix(strings.ToUpper(s.Shape), "DEFAULT")
	}
	return a, err
}

func changesSchema(r *record.Request) bool {
	return r.Command[0] == mysql.COM_INIT_DB || r.Statement != nil && r.Statement.Verb == "USE"
}

func (l *link) send(r *record.Request, rows rowReader) (answer, error) {
	switch r.Command[0] {
	case mysql.COM_STMT_PREPARE:
		a, err := l.exchange(r.Command, nil, nil)
		l.prepared[r.Prepared.ID] = preparation{id: a.preparedID, failure: a}
		return a, err
	case mysql.COM_STMT_EXECUTE, mysql.COM_STMT_CLOSE:
		return l.sendPrepared(r, rows)
	}
	return l.exchange(r.Command, r.Upload, rows)
}

func (l *link) sendPrepared(r *record.Request, rows rowReader) (answer, error) {
	id, _ := wire.ParseStatementID(r.Command)
	p := l.prepared[id]
	if r.Command[0] == mysql.COM_STMT_CLOSE {
		delete(l.prepared, id)
	}
	if p.failure.Error != 0 {
		return p.failure, nil
	}
	// The request stays as it is, since it may be sent again on another link.
	withID := func(command []byte) []byte {
		command = slices.Clone(command)
		wire.SetStatementID(command, p.id)
		return command
	}
	for _, data := range r.LongData {
		if _, err := l.exchange(withID(data), nil, nil); err != nil {
			return answer{}, err
		}
	}
	return l.exchange(withID(r.Command), r.Upload, rows)
}

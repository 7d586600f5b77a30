package session

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite/binlog"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session/internal/replicasql"
)

const (
	// ErrRelayOnly is a statement or command at a relay that replication does not need.
	ErrRelayOnly routing.Cause = "ErrRelayOnly"
	// ErrFilePosition is a file and position from which a relay cannot resume exactly.
	ErrFilePosition = binlog.ErrFilePosition
)

// Relay is what the sessions of a relay share. Their clients are replicas, and their target is the source.
type Relay struct {
	// Journal must be the one whose ledger the sessions' Rewriters have.
	Journal *binlog.Journal

	streams                  atomic.Pointer[streamSet] // a pointer, so that a Relay stays comparable
	events, acknowledgements atomic.Uint64
}

// RelayStats counts a relay's work.
type RelayStats struct {
	Streams          int64  // dumps in progress
	Events           uint64 // received from the source, heartbeats included
	Acknowledgements uint64 // semi-synchronous ones passed on to the source
}

// Stats may be called from any goroutine.
func (r *Relay) Stats() RelayStats {
	return RelayStats{
		Streams: int64(len(r.Streams())), Events: r.events.Load(), Acknowledgements: r.acknowledgements.Load(),
	}
}

// relayer is the service that hands out a routed binary log, and nothing else.
type relayer struct {
	current  func() *Options
	options  *Options
	client   *clientLeg
	target   *targetLeg
	activity *activity
	reporter *reporter

	registered    bool // the client has said that it is a replica
	isMysqlbinlog bool // as MariaDB's program also calls itself
}

func newRelayer(s *Session) *relayer {
	return &relayer{
		current: s.current, options: s.options,
		client: &s.client, target: &s.target, activity: &s.activity, reporter: &s.reporter,
	}
}

// The default schema needs no routing: it is the source's, and no statement here can use it.
func (r *relayer) routeLogin(login *wire.Login) {
	r.isMysqlbinlog = bytes.Contains(login.Attributes, []byte("\x0cprogram_name\x0bmysqlbinlog"))
}

func (r *relayer) finishLogin(answer *result) error { return r.client.writeResult(answer) }

func (*relayer) close() {}

func (r *relayer) handle(command []byte) error {
	switch command[0] {
	case mysql.COM_QUERY:
		return r.query(command)
	case mysql.COM_REGISTER_SLAVE:
		r.registered = true
		return r.forward(command)
	case mysql.COM_PING, mysql.COM_PROCESS_KILL, mysql.COM_RESET_CONNECTION:
		return r.forward(command)
	case mysql.COM_BINLOG_DUMP_GTID, mysql.COM_BINLOG_DUMP:
		return r.dump(command)
	case mysql.COM_INIT_DB:
		return r.refuseKind("USE statement")
	case mysql.COM_STMT_PREPARE:
		return r.refuseKind("prepared " + replicasql.Kind(command[1:]) + " statement")
	}
	return r.refuseKind(fmt.Sprint("protocol command ", command[0]))
}

func (r *relayer) query(command []byte) error {
	_, sql, err := wire.ParseQuery(command, r.target.capabilities)
	if err != nil {
		return r.client.conn.Blame(err)
	}
	if !replicasql.Allowed(sql) {
		return r.refuseKind(replicasql.Kind(sql) + " statement")
	}
	return r.forward(command)
}

// forward passes on a command whose reply is one result without names.
func (r *relayer) forward(command []byte) error {
	if err := r.target.send(command); err != nil {
		return err
	}
	for !r.target.reply.Done() {
		_, payload, err := r.target.next()
		if err != nil {
			return err
		}
		if err := r.client.conn.WritePacket(payload); err != nil {
			return err
		}
	}
	return nil
}

func (r *relayer) refuse(why error) error { return r.client.writeError(r.reporter.replicaRefusal(why)) }

func (r *relayer) refuseKind(kind string) error {
	return r.refuse(fmt.Errorf("%w: this %s is not one that sets up replication, and a relay would not "+
		"route it; send it to the source itself, or through tableroute serve", ErrRelayOnly, kind))
}

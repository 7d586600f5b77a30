package session

import (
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
	// ErrFilePosition is a dump by file and position where [Options.AllowFilePosition] is not set.
	ErrFilePosition routing.Cause = "ErrFilePosition"
)

// Relay is what the sessions of a relay share. Their clients are replicas, and their target is the source.
type Relay struct {
	// Journal must be the one whose ledger the sessions' Rewriters have.
	Journal *binlog.Journal

	streams                  atomic.Int64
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
	return RelayStats{Streams: r.streams.Load(), Events: r.events.Load(), Acknowledgements: r.acknowledgements.Load()}
}

// relayer is the service that hands out a routed binary log, and nothing else.
type relayer struct {
	current  func() *Options
	options  *Options
	client   *clientLeg
	target   *targetLeg
	activity *activity
	reporter *reporter
}

func newRelayer(s *Session) *relayer {
	return &relayer{
		current: s.current, options: s.options,
		client: &s.client, target: &s.target, activity: &s.activity, reporter: &s.reporter,
	}
}

// The default schema needs no routing: it is the source's, and no statement here can use it.
func (*relayer) routeLogin(*wire.Login)    {}
func (*relayer) finishLogin(*result) error { return nil }
func (*relayer) close()                    {}

func (r *relayer) handle(command []byte) error {
	switch command[0] {
	case mysql.COM_QUERY:
		return r.query(command)
	case mysql.COM_PING, mysql.COM_REGISTER_SLAVE, mysql.COM_PROCESS_KILL, mysql.COM_RESET_CONNECTION:
		return r.forward(command)
	case mysql.COM_BINLOG_DUMP_GTID:
		return r.dump(command, false)
	case mysql.COM_BINLOG_DUMP:
		return r.plainDump(command)
	}
	return r.refuse(fmt.Errorf("%w: replication does not need protocol command %d; send it to the source itself", ErrRelayOnly, command[0]))
}

func (r *relayer) query(command []byte) error {
	_, sql, err := wire.ParseQuery(command, r.target.capabilities)
	if err != nil {
		return r.client.conn.Blame(err)
	}
	if !replicasql.Allowed(sql) {
		return r.refuse(fmt.Errorf("%w: a relay takes only the statements that set up replication, since it would not route others; "+
			"send this one to the source itself, or through tableroute serve", ErrRelayOnly))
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

// plainDump handles the command that asks for a file and position, unless a MariaDB replica has set its GTID state first.
func (r *relayer) plainDump(command []byte) error {
	byGTID, err := r.hasGTIDState()
	switch {
	case err != nil:
		return err
	case byGTID:
		// The replica's own count is off, and a semi-synchronous source could take it as an acknowledgement.
		if command, err = wire.DumpWithoutPosition(command); err != nil {
			return r.client.conn.Blame(err)
		}
	case !r.options.AllowFilePosition:
		return r.refuse(fmt.Errorf("%w: renaming changes the lengths of events, so a replica that adds them up would resume in the wrong place; "+
			"use SOURCE_AUTO_POSITION=1 or MASTER_USE_GTID=slave_pos, or start the relay with --allow-file-position "+
			"for a reader that takes positions from event headers", ErrFilePosition))
	}
	return r.dump(command, !byGTID)
}

func (r *relayer) hasGTIDState() (bool, error) {
	if !r.target.isMariaDB() {
		return false, nil
	}
	return r.holds("@slave_connect_state IS NOT NULL")
}

func (r *relayer) refuse(why error) error { return r.client.writeError(r.reporter.replicaRefusal(why)) }

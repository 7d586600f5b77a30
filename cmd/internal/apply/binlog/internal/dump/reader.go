// Package dump reads a server's binary log as whole transactions, and knows the position after each.
package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// Reader is one connection's stream. After an error it is of no more use.
type Reader struct {
	packets  *packets
	close    func()
	spoolDir string

	from, at    Position
	checksummed bool
	format      Event
	header      [headerSize]byte
	unpacker    unpacker
	source      sourceName
	open        *Transaction
}

// Log is a server's binary log.
type Log struct {
	URL dburl.URL
	// SpoolDir takes large transactions. If it is empty, TMPDIR does.
	SpoolDir string
	// Annotated asks MariaDB for the statements behind the rows. MySQL sends them if it has them.
	Annotated bool
}

// Open asks for the log from a position on. The stream ends with ctx.
func (l Log) Open(ctx context.Context, from Position) (*Reader, error) {
	conn, err := sqlconn.Open(ctx, l.URL, sqlconn.Options{Timeout: silence})
	if err != nil {
		return nil, err
	}
	if err := request(ctx, conn, from, l.Annotated); err != nil {
		conn.Close()
		return nil, err
	}
	socket := conn.Packets().Conn
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	hangUp := func() {
		stop()
		_ = socket.Close() // Nothing was written that could be lost.
	}
	return &Reader{packets: newPackets(socket), close: hangUp, spoolDir: l.SpoolDir, from: from, at: from}, nil
}

// Close hangs up.
func (r *Reader) Close() {
	r.close()
	if r.open != nil {
		r.open.Close()
	}
}

// Next waits for the next transaction. An idle server yields one that is Idle several times a second.
func (r *Reader) Next() (*Transaction, error) {
	for {
		t, err := r.step()
		if mysqlerr.HasCode(err, mysql.ER_QUERY_INTERRUPTED, mysql.ER_SERVER_SHUTDOWN, mysql.ER_UNKNOWN_ERROR,
			mariaDBConnectionKilled) {
			return nil, fmt.Errorf("%w: %s", sqlconn.ErrLost, err.Error())
		}
		if err != nil {
			return nil, fmt.Errorf("reading the log after %s: %w", r.at.InFile(), err)
		}
		// A stream that had to start early repeats what is done.
		if t != nil && !r.from.ByGTID && (t.End.Before(r.from) || t.Ending != Idle && !r.from.Before(t.End)) {
			t.Close()
		} else if t != nil {
			return t, nil
		}
	}
}

const mariaDBConnectionKilled = 1927

// step reads one event, and returns the transaction that it ends.
func (r *Reader) step() (*Transaction, error) {
	if err := r.packets.next(); err != nil {
		return nil, err
	}
	header := Event(r.header[:])
	if _, err := io.ReadFull(r.packets, header); err != nil {
		return nil, broken(err)
	}
	before := r.at
	if err := r.take(header); err != nil {
		return nil, err
	}
	switch t := r.open; {
	case t == nil && r.format != nil:
		return &Transaction{Start: before, End: r.at, Ending: Idle}, nil
	case t == nil || !t.ended:
		return nil, nil
	}
	t := r.open
	if t.source != "" && r.at.ByGTID {
		r.at.gtids = r.at.gtids.with(t.source, t.number)
	}
	t.End, r.open = r.at, nil
	return t, nil
}

func (r *Reader) take(header Event) error {
	if header.Type() == replication.TRANSACTION_PAYLOAD_EVENT && r.open != nil {
		r.advance(header)
		return r.unpacker.unpack(r.packets, header, r.checksummed, r.open.add)
	}
	event, err := readBody(r.packets, header)
	if err != nil {
		return err
	}
	if event.Type() == replication.FORMAT_DESCRIPTION_EVENT {
		return r.describe(event)
	}
	if r.checksummed {
		if event, err = withoutChecksum(event); err != nil {
			return err
		}
	}
	return r.dispatch(event)
}

func (r *Reader) dispatch(event Event) error {
	start := r.at
	r.advance(event)
	switch event.Type() {
	case replication.ROTATE_EVENT:
		return r.rotate(event)
	case replication.HEARTBEAT_EVENT, replication.HEARTBEAT_LOG_EVENT_V2, replication.STOP_EVENT,
		replication.PREVIOUS_GTIDS_EVENT, replication.MARIADB_GTID_LIST_EVENT,
		replication.MARIADB_BINLOG_CHECKPOINT_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
		return nil
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT,
		replication.MARIADB_GTID_EVENT:
		if r.open != nil {
			return fmt.Errorf("%w: transaction %s has no end", ErrBroken, r.open.ID())
		}
		r.open = &Transaction{Start: start, Format: r.format, events: spool{dir: r.spoolDir}}
		return r.open.begin(event, &r.source)
	}
	switch {
	case r.open != nil:
		return r.open.add(event)
	case event.Type() == replication.INCIDENT_EVENT:
		r.open = &Transaction{Start: start, Fault: errIncident, ended: true}
		return nil
	case event.flags()&replication.LOG_EVENT_IGNORABLE_F != 0:
		return nil
	}
	return fmt.Errorf("%w: a %s (type %d) is outside any transaction; a position must be the start of one",
		ErrBroken, event.Type(), byte(event.Type()))
}

// advance moves to an event's end. The header has only 32 bits of it, and none in an event that the server made up.
func (r *Reader) advance(event Event) {
	if event.end() == 0 || event.Type() == replication.HEARTBEAT_EVENT && string(event.Body()) != r.at.File {
		return
	}
	end := r.at.Offset&^math.MaxUint32 | uint64(event.end())
	if end+1<<31 < r.at.Offset {
		end += 1 << 32
	}
	r.at.Offset = max(r.at.Offset, end)
}

func (r *Reader) rotate(event Event) (err error) {
	defer Recover(&err, event)
	var rotate replication.RotateEvent
	if err := rotate.Decode(event.Body()); err != nil {
		return broken(err)
	}
	if file := string(rotate.NextLogName); file != r.at.File {
		r.at.File, r.at.Created = file, 0
	}
	r.at.Offset = rotate.Position
	return nil
}

// describe starts a file.
func (r *Reader) describe(event Event) (err error) {
	defer Recover(&err, event)
	var format replication.FormatDescriptionEvent
	if err := format.Decode(event.Body()); err != nil {
		return broken(err)
	}
	// MySQL's GTIDs name their server. MariaDB's hold only its id, which unrelated servers often share.
	mustMatch := !r.at.ByGTID || event.serverID() == r.at.ServerID && strings.Contains(format.ServerVersion, "MariaDB")
	if mustMatch && r.at.Created != 0 && r.at.Created != event.Seconds() {
		return fmt.Errorf("%w: %s is another file of the same name, so this is another server or its log was reset",
			ErrOtherLog, r.at.File)
	}
	if r.open != nil {
		// The server crashed while it wrote this transaction, and rolled it back.
		r.open.Close()
		r.open = nil
	}
	r.format, r.checksummed = event, format.ChecksumAlgorithm == replication.BINLOG_CHECKSUM_ALG_CRC32
	r.at.ServerID, r.at.Created = event.serverID(), event.Seconds()
	r.advance(event)
	return nil
}

// Read calls use with each transaction from one place in a server's files up to another, and closes it afterwards
// unless use keeps it.
func (l Log) Read(ctx context.Context, from, to Position, use func(*Transaction) (keep bool, err error)) error {
	if !from.ByGTID && !from.Before(to) {
		return nil
	}
	reader, err := l.Open(ctx, from)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		t, err := reader.Next()
		if err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
		keep, err := use(t)
		if !keep {
			t.Close()
		}
		if err != nil || !t.End.Before(to) {
			return err
		}
	}
}

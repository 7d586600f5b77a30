package session

import (
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite/binlog"
)

// longestKeepalive lets two periods pass within the shortest timeout that a replica can have, one second.
const longestKeepalive = 250 * time.Millisecond

// dumpRequest is what a client has asked for, in its command and in the variables that it set before.
type dumpRequest struct {
	command  []byte
	plain    *wire.Dump // nil for COM_BINLOG_DUMP_GTID
	serverID uint32

	byGTID, resumesByCount, foldCase, isMysqlbinlog bool
	keepalive                                       time.Duration
}

func (r *relayer) readDumpRequest(command []byte) (dumpRequest, error) {
	// A MariaDB replica sets both GTID variables. mariadb-binlog sets only the state.
	rows, err := r.target.Query("SELECT @@lower_case_table_names <> 0, @slave_connect_state IS NOT NULL, " +
		"@slave_gtid_ignore_duplicates IS NOT NULL, " +
		"COALESCE(@source_heartbeat_period, @master_heartbeat_period, 0) LIMIT 1")
	if err == nil && (len(rows) != 1 || len(rows[0]) != 4) {
		err = wire.ErrMalformed
	}
	if err != nil {
		if r.target.lost == nil {
			err = r.target.conn.Blame(err)
		}
		return dumpRequest{}, err
	}
	hasGTIDState := r.target.isMariaDB() && rows[0][1] == "1"
	request := dumpRequest{
		command: command, foldCase: rows[0][0] == "1", isMysqlbinlog: r.isMysqlbinlog,
		byGTID:         hasGTIDState || command[0] == mysql.COM_BINLOG_DUMP_GTID,
		resumesByCount: hasGTIDState && rows[0][2] == "1",
	}
	period, _ := strconv.ParseInt(rows[0][3], 10, 64) // anything else asks for no heartbeats
	if period > 0 {
		request.keepalive = min(time.Duration(period), longestKeepalive)
	} else if r.registered {
		request.keepalive = longestKeepalive
	}
	if command[0] == mysql.COM_BINLOG_DUMP_GTID {
		request.serverID = wire.GTIDDumpServerID(command)
		return request, nil
	}
	plain, err := wire.ParseDump(command)
	if err != nil {
		return dumpRequest{}, r.client.conn.Blame(err)
	}
	request.plain, request.serverID = &plain, plain.ServerID
	return request, nil
}

// forSource returns the command that asks the source for what a stream needs. Its error is a refusal.
func (q dumpRequest) forSource(stream *binlog.Stream) ([]byte, error) {
	if q.plain == nil {
		return q.command, nil
	}
	dump := *q.plain
	if q.byGTID {
		// The replica's own count is off, and a semi-synchronous source could take it as an acknowledgement.
		const firstEvent = 4
		dump.File, dump.Position = "", firstEvent
		return dump.Append(nil), nil
	}
	from, err := stream.Seek(binlog.Request{
		File: dump.File, Position: uint64(dump.Position), Annotations: dump.Flags&wire.DumpAnnotations != 0,
		Mysqlbinlog: q.isMysqlbinlog,
	})
	dump.File, dump.Position, dump.Flags = from.File, uint32(from.Position), dump.Flags&^wire.DumpAnnotations
	if from.Annotations {
		dump.Flags |= wire.DumpAnnotations
	}
	return dump.Append(nil), err
}

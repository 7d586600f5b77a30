package verify

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// replica is what the target tells of its own replication.
type replica struct {
	applied  gtids
	channels []channel
	hidden   bool // the account may not see the channels
}

// channel is a row of SHOW REPLICA STATUS.
type channel struct {
	name               string
	sourceID           uint64
	byGTID, connected  bool
	received, executed binlog.Position
	lag                time.Duration // 0 if it is stopped
}

func readReplica(ctx context.Context, conn *sqlconn.Conn) (replica, error) {
	show, applied := "SHOW REPLICA STATUS", "SELECT @@global.gtid_executed"
	if conn.Server().IsMariaDB() {
		show, applied = "SHOW ALL SLAVES STATUS", "SELECT @@global.gtid_slave_pos"
	}
	set, err := conn.Value(ctx, applied)
	if required(err) != nil {
		return replica{}, err
	}
	records, err := conn.Records(ctx, show)
	r := replica{applied: parseGTIDs(set), hidden: err != nil}
	for _, record := range records {
		r.channels = append(r.channels, newChannel(record))
	}
	return r, required(err)
}

// required drops a server's refusal: positions need privileges and features that verify can do without.
func required(err error) error {
	if mysqlerr.IsServerError(err) {
		return nil
	}
	return err
}

var mariaDBWords = strings.NewReplacer("source", "master", "replica", "slave")

func newChannel(record sqlconn.Record) channel {
	column := func(name string) string { return cmp.Or(record[name], record[mariaDBWords.Replace(name)]) }
	return channel{
		name:      cmp.Or(record["channel_name"], record["connection_name"]),
		sourceID:  unsigned(column("source_server_id")),
		byGTID:    record["auto_position"] == "1" || cmp.Or(record["using_gtid"], "No") != "No",
		connected: column("replica_io_running") == "Yes",
		received:  binlog.Position{File: column("source_log_file"), Offset: unsigned(column("read_source_log_pos"))},
		executed: binlog.Position{File: column("relay_source_log_file"),
			Offset: unsigned(column("exec_source_log_pos"))},
		lag: time.Duration(unsigned(column("seconds_behind_source"))) * time.Second,
	}
}

// reached tells whether replication has brought the target to a mark.
func (r replica) reached(m *mark) standing {
	related := r.applied.related(m.gtids) && (r.hidden || len(r.channels) > 0)
	result := unknown
	if related {
		result = standingOf(r.applied.covers(m.gtids, true))
	}
	for _, c := range r.channels {
		switch {
		case c.sourceID != m.serverID && c.sourceID != 0: // It is 0 until the channel has connected.
		case c.byGTID && len(m.gtids.runs) > 0 && (related || c.sourceID != 0 || len(r.channels) == 1):
			result = max(result, standingOf(r.applied.covers(m.gtids, false)))
		case !c.byGTID && (c.sourceID != 0 || len(r.channels) == 1):
			result = max(result, c.reached(m))
		}
	}
	return result
}

// reached is for a channel that goes by file and position.
func (c channel) reached(m *mark) standing {
	if m.end.File != "" && logName(c.executed.File) == logName(m.end.File) {
		return standingOf(!c.executed.Before(m.end))
	}
	// Through relay the files have the source's numbers, but offsets of their own. Then, as when the source does not
	// tell its position, the measure is what the replica had received.
	at := slices.IndexFunc(m.channels, func(earlier channel) bool { return earlier.name == c.name })
	if at < 0 || !m.channels[at].connected {
		if c.connected {
			return restarted
		}
		return behind
	}
	return standingOf(!c.executed.Before(m.channels[at].received) &&
		!c.executed.Before(binlog.Position{File: m.end.File}))
}

// logName returns a file's name without its number.
func logName(file string) string { return strings.TrimRight(file, "0123456789") }

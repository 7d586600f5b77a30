package dump

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

const (
	// firstOffset is where a file's first event starts.
	firstOffset = 4
	// heartbeat is how often an idle server says where its log ends.
	heartbeat = 250 * time.Millisecond
	// silence is how long a server may send nothing before it counts as lost.
	silence = 30 * time.Second
)

const (
	// ErrPurged means that the server no longer has the log from the wanted position on.
	ErrPurged routing.Cause = "ErrLogPurged"
	// ErrOtherLog means that the server's log is not the one in which the position was taken.
	ErrOtherLog routing.Cause = "ErrOtherLog"
)

// request asks for the log from a position on. go-mysql's BinlogSyncer is not used for this: when it closes or
// reconnects it kills its old connection by number, which after a restart of the server is someone else's.
func request(ctx context.Context, conn *sqlconn.Conn, from Position, annotated bool) error {
	// The server ends any other dump that has the same id or UUID.
	id := 1<<31 | rand.Uint32()
	settings := fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, @slave_uuid = UUID(), "+
		"@replica_uuid = @slave_uuid, @mariadb_slave_capability = 4, net_write_timeout = 86400", heartbeat)
	var flags uint16
	if annotated && conn.Server().IsMariaDB() {
		flags = replication.BINLOG_SEND_ANNOTATE_ROWS_EVENT
	}
	command := dumpCommand(from, flags, id)
	switch {
	case from.ByGTID && conn.Server().IsMariaDB():
		if _, err := mysql.ParseMariadbGTIDSet(from.GTIDs()); err != nil {
			return fmt.Errorf("%w: %s is no GTID position of MariaDB", ErrOtherLog, from)
		}
		settings += ", @slave_gtid_strict_mode = 1, @slave_connect_state = '" + from.GTIDs() + "'"
		command = dumpCommand(Position{Offset: firstOffset}, flags, id)
	case from.ByGTID:
		set, err := mysql.ParseMysqlGTIDSet(from.GTIDs())
		if err != nil {
			return fmt.Errorf("%w: %s is no GTID set of MySQL", ErrOtherLog, from)
		}
		command = gtidDumpCommand(set, id)
	}
	if err := conn.Exec(ctx, settings); err != nil {
		return err
	}
	packets := conn.Packets()
	packets.ResetSequence()
	if err := packets.WritePacket(command); err != nil {
		return fmt.Errorf("%w: %w", sqlconn.ErrLost, err)
	}
	return nil
}

func dumpCommand(from Position, flags uint16, id uint32) []byte {
	offset := from.Offset
	if offset > math.MaxUint32 {
		offset = firstOffset // The command cannot say more, so the reader passes over what comes before.
	}
	command := []byte{0, 0, 0, 0, mysql.COM_BINLOG_DUMP}
	command = binary.LittleEndian.AppendUint32(command, uint32(offset))
	command = binary.LittleEndian.AppendUint16(command, flags)
	command = binary.LittleEndian.AppendUint32(command, id)
	return append(command, from.File...)
}

func gtidDumpCommand(set mysql.GTIDSet, id uint32) []byte {
	encoded := set.Encode()
	command := []byte{0, 0, 0, 0, mysql.COM_BINLOG_DUMP_GTID}
	command = binary.LittleEndian.AppendUint16(command, 0)
	command = binary.LittleEndian.AppendUint32(command, id)
	command = binary.LittleEndian.AppendUint32(command, 0) // no file name
	command = binary.LittleEndian.AppendUint64(command, firstOffset)
	command = binary.LittleEndian.AppendUint32(command, uint32(len(encoded)))
	return append(command, encoded...)
}

// Check returns ErrPurged or ErrOtherLog if a server cannot send its log from a position on.
func Check(ctx context.Context, conn *sqlconn.Conn, from Position) error {
	end, err := End(ctx, conn)
	switch {
	case err != nil:
		return err
	case !from.ByGTID:
		return checkFile(ctx, conn, from, end)
	case !end.ByGTID:
		return fmt.Errorf("%w: the position is a GTID set, and the source's gtid_mode is not ON", ErrOtherLog)
	case conn.Server().IsMariaDB():
		return checkDomains(ctx, conn, from, end)
	}
	return checkSet(ctx, conn, from)
}

func checkFile(ctx context.Context, conn *sqlconn.Conn, from, end Position) error {
	if from.ServerID != 0 && from.ServerID != end.ServerID {
		return fmt.Errorf("%w: %s is a place on server_id %d, and this is %d; only GTIDs can follow a failover",
			ErrOtherLog, from, from.ServerID, end.ServerID)
	}
	if end.Before(from) {
		return fmt.Errorf("%w: the source's log ends at %s, before %s", ErrOtherLog, end.InFile(), from)
	}
	files, err := Files(ctx, conn)
	if err == nil && !slices.ContainsFunc(files, func(file Position) bool { return file.File == from.File }) {
		return fmt.Errorf("%w: the source has purged its log up to %s, and %s is wanted", ErrPurged, files[0].File,
			from)
	}
	return err
}

func checkSet(ctx context.Context, conn *sqlconn.Conn, from Position) error {
	set, err := mysql.ParseMysqlGTIDSet(from.GTIDs())
	if err != nil {
		return fmt.Errorf("%w: %s is no GTID set of MySQL", ErrOtherLog, from)
	}
	// A replica that has just been promoted may still be applying the last of what its source sent to both of us.
	if err := conn.Exec(ctx, fmt.Sprintf("DO WAIT_FOR_EXECUTED_GTID_SET('%s', 10)", set)); err != nil {
		return err
	}
	rows, err := conn.Query(ctx, fmt.Sprintf("SELECT GTID_SUBTRACT(@@global.gtid_purged, '%s'), "+
		"GTID_SUBTRACT('%[1]s', @@global.gtid_executed)", set))
	switch {
	case err != nil:
		return err
	case rows[0][0] != "":
		return fmt.Errorf("%w: the source has purged %s, which the target lacks", ErrPurged, rows[0][0])
	case rows[0][1] != "":
		return fmt.Errorf("%w: the source lacks %s, which the target has", ErrOtherLog, rows[0][1])
	}
	return nil
}

// checkDomains leaves a log that has diverged to the server, which refuses it in strict mode.
func checkDomains(ctx context.Context, conn *sqlconn.Conn, from, end Position) error {
	files, err := Files(ctx, conn)
	if err != nil {
		return err
	}
	oldest, err := conn.Value(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(X'%x', %d)", files[0].File, firstOffset))
	if err != nil {
		return err
	}
	have, logged := sequences(from.GTIDs()), sequences(end.GTIDs())
	for domain, sequence := range sequences(oldest) {
		if have[domain] < sequence {
			return fmt.Errorf("%w: the source has purged its log up to %s, and %s is wanted", ErrPurged, oldest, from)
		}
	}
	for domain := range have {
		if _, known := logged[domain]; !known {
			return fmt.Errorf("%w: the source has nothing of domain %d, and the target is at %s", ErrOtherLog, domain,
				from)
		}
	}
	return nil
}

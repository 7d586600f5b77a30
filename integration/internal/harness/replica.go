package harness

import "fmt"

// Replica is a server that replicates. Applied and CatchUp need GTIDs.
type Replica struct{ *Server }

// Follow points the replica at a source or a relay by GTID, and starts it. options are further
// items of CHANGE REPLICATION SOURCE TO, or of MariaDB's CHANGE MASTER TO.
func (r Replica) Follow(t T, source Endpoint, options ...string) {
	t.Helper()
	byGTID := "SOURCE_AUTO_POSITION=1"
	if r.Flavor == MariaDB {
		byGTID = "MASTER_USE_GTID=slave_pos"
	}
	r.follow(t, source, append([]string{byGTID}, options...))
}

// FollowFrom is Follow by file and position.
func (r Replica) FollowFrom(t T, source Endpoint, file, position string) {
	t.Helper()
	start := "SOURCE_AUTO_POSITION=0, SOURCE_LOG_FILE='%s', SOURCE_LOG_POS=%s"
	if r.Flavor == MariaDB {
		start = "MASTER_USE_GTID=no, MASTER_LOG_FILE='%s', MASTER_LOG_POS=%s"
	}
	r.follow(t, source, []string{fmt.Sprintf(start, file, position)})
}

func (r Replica) follow(t T, source Endpoint, options []string) {
	t.Helper()
	change := "CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%s, " +
		"SOURCE_USER='%s', SOURCE_PASSWORD='%s', " +
		"SOURCE_CONNECT_RETRY=1, SOURCE_RETRY_COUNT=1000, SOURCE_HEARTBEAT_PERIOD=0.05, GET_SOURCE_PUBLIC_KEY=1"
	if r.Flavor == MariaDB {
		change = "CHANGE MASTER TO MASTER_HOST='%s', MASTER_PORT=%s, MASTER_USER='%s', MASTER_PASSWORD='%s', " +
			"MASTER_CONNECT_RETRY=1, MASTER_HEARTBEAT_PERIOD=0.05"
	}
	change = fmt.Sprintf(change, source.Host(), source.Port(), source.User, source.Password)
	for _, option := range options {
		change += ", " + option
	}
	r.Exec(t, change, "START REPLICA")
}

// TurnTLSOff is for a replica that is not running. MySQL 9.6 uses TLS by default, and does again after Forget.
func (r Replica) TurnTLSOff(t T) {
	t.Helper()
	if r.Flavor != MariaDB {
		r.Exec(t, "CHANGE REPLICATION SOURCE TO SOURCE_SSL=0")
	}
}

// Forget stops the replica and makes it as new: no source, no GTIDs and no schemas.
func (r Replica) Forget(t T) {
	t.Helper()
	r.Exec(t, "STOP REPLICA", "RESET REPLICA ALL")
	for _, schema := range r.Column(t, SchemasQuery) {
		r.Exec(t, "SET foreign_key_checks = 0", "DROP DATABASE `"+schema+"`")
	}
	switch r.Flavor {
	case MariaDB:
		r.Exec(t, "SET GLOBAL gtid_slave_pos = ''")
	case MySQL80:
		r.Exec(t, "RESET MASTER")
	default:
		r.Exec(t, "RESET BINARY LOGS AND GTIDS")
	}
}

// Status returns SHOW REPLICA STATUS by column.
func (r Replica) Status(t T) map[string]string {
	t.Helper()
	db := r.DB(t, "")
	defer db.Close()
	rows, err := db.Query("SHOW REPLICA STATUS")
	Check(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	Check(t, err)
	values, err := ScanRows(rows)
	Check(t, err)
	status := map[string]string{}
	for i, column := range columns {
		status[column] = values[0][i]
	}
	return status
}

// Failure returns the error that has stopped either of the replica's threads, or "".
func (r Replica) Failure(t T) string {
	t.Helper()
	status := r.Status(t)
	if status["Last_SQL_Error"] != "" {
		return status["Last_SQL_Error"]
	}
	if status["Replica_IO_Running"]+status["Slave_IO_Running"] == "No" {
		return status["Last_IO_Error"]
	}
	return ""
}

// Applied waits for a short while, and reports whether the replica has applied all that source has logged.
// It fails the test if the replica has stopped.
func (r Replica) Applied(t T, source *Server) bool {
	t.Helper()
	position, wait := "SELECT @@global.gtid_executed", "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 0.1)"
	if r.Flavor == MariaDB {
		position, wait = "SELECT @@global.gtid_binlog_pos", "SELECT MASTER_GTID_WAIT(?, 0.1)"
	}
	if r.Value(t, wait, source.Value(t, position)) == "0" {
		return true
	}
	if failure := r.Failure(t); failure != "" {
		t.Fatalf("the replica has stopped: %s", failure)
	}
	return false
}

// CatchUp waits until the replica has applied all that source has logged.
func (r Replica) CatchUp(t T, source *Server) {
	t.Helper()
	Eventually(t, "the replica to catch up", func() bool { return r.Applied(t, source) })
}

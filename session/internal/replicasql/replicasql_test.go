package replicasql

import "testing"

func TestAllowsWhatReadersSend(t *testing.T) {
	for _, sql := range []string{
		"SELECT UNIX_TIMESTAMP()",
		"SELECT @@GLOBAL.SERVER_ID",
		"SELECT VERSION()",
		"select @@version_comment limit 1",
		"SELECT @source_binlog_checksum",
		"SELECT binlog_gtid_pos('binlog.000001',4)",
		"SELECT @@global.rpl_semi_sync_source_enabled",
		"SET @master_heartbeat_period = 30000000000, @source_heartbeat_period = 30000000000",
		"SET @master_binlog_checksum= @@global.binlog_checksum",
		"SET @master_binlog_checksum='NONE', @source_binlog_checksum='NONE';",
		"SET @slave_uuid = 'f49c7eff-0015-11f2-94ba-02fc00000001', @replica_uuid = 'f49c7eff-0015-11f2-94ba-02fc00000001'",
		"SET @slave_connect_state='0-1-5,1-2-7'",
		"SET @slave_connect_state=''",
		"SET skip_replication=1",
		"SET NAMES utf8mb4 COLLATE 'utf8mb4_bin'",
		"set net_write_timeout=60",
		"SET AUTOCOMMIT = 0",
		"SHOW VARIABLES LIKE 'SERVER_ID'",
		`SHOW GLOBAL VARIABLES LIKE "binlog_format"`,
		"SHOW VARIABLES WHERE Variable_name IN ('rpl_semi_sync_master_enabled', 'rpl_semi_sync_source_enabled')",
		"SHOW BINARY LOG STATUS",
		"show master status",
		"SHOW BINARY LOGS",
		"KILL CONNECTION 12",
	} {
		if !Allowed([]byte(sql)) {
			t.Errorf("refused %q", sql)
		}
	}
}

func TestRefusesWhatCouldReachATable(t *testing.T) {
	for _, sql := range []string{
		"",
		"SELECT * FROM sales.orders",
		"SELECT 1 FROM orders",
		"SELECT sales.total()",
		"SELECT total()",
		"SELECT version ()", // with a space, some built-in names mean a stored function
		"SELECT 1 INTO OUTFILE '/tmp/x'",
		"SELECT 1; DROP TABLE orders",
		"SELECT 1 /*! FROM orders */",
		"SELECT 1\nFROM orders",
		`SELECT 'a\' , ' FROM orders -- '`,
		"SET @a = (SELECT id FROM orders)",
		"SET @a = total()",
		"SET @a = NEXT VALUE FOR s",
		"SET @a = s.nextval",
		"SET GLOBAL wait_timeout = 1",
		"SET @@global.sql_mode = ''",
		"SET PASSWORD = 'x'",
		"SET STATEMENT sql_mode='' FOR DROP TABLE orders",
		"SHOW TABLES",
		"SHOW CREATE TABLE orders",
		"SHOW BINLOG EVENTS",
		"SHOW VARIABLES WHERE (SELECT 1 FROM orders)",
		"INSERT INTO orders VALUES (1)",
		"USE sales",
		"\u017fELECT 1",
	} {
		if Allowed([]byte(sql)) {
			t.Errorf("allowed %q", sql)
		}
	}
}

func TestKindHoldsNoNameOrValue(t *testing.T) {
	for sql, want := range map[string]string{
		"show /* x */ columns from t":          "SHOW",
		"/* gh-ost */ show create table `a`.b": "SHOW CREATE TABLE",
		"(select secret from t)":               "SELECT",
		"/*!40000 ALTER TABLE t */":            "ALTER TABLE",
		"-- note\nCREATE USER u":               "CREATE USER",
		"'text'":                               "unknown",
	} {
		if got := Kind([]byte(sql)); got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

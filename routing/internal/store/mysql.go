package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
)

const (
	defaultSchema = "tableroute"
	// statementBytes keeps a write of many records under any usual max_allowed_packet.
	statementBytes = 1 << 20
	// statementTimeout is when a silent connection is given up for a new one. The ledger stops waiting sooner.
	statementTimeout = 15 * time.Second
)

// MySQL is a store that several processes share. It is safe for concurrent use.
//
// A record's key is its table's primary key, so a target has one owner. Every write also raises the
// version in the head row, from the value that the writer saw, so no write rests on an outdated view.
type MySQL struct {
	schema, head, records, leases string // quoted names

	// Each job has its own connection, so that one which waits for a lock cannot hold up the others.
	reader, renewer, writer *connection
}

// OpenMySQL opens the store in the URL's database, by default tableroute, and creates it if need be.
// A write waits for a lock, such as a backup's, for at most lockWait.
func OpenMySQL(ctx context.Context, url dburl.URL, lockWait time.Duration) (*MySQL, error) {
	schema := cmp.Or(url.Database, defaultSchema)
	url.Database = ""
	m := &MySQL{
		schema:  sqltext.Identifier(schema),
		head:    sqltext.Qualified(schema, "ledger_head"),
		records: sqltext.Qualified(schema, "ledger_records"),
		leases:  sqltext.Qualified(schema, "ledger_leases"),
		reader:  newConnection(url, statementTimeout),
		renewer: newConnection(url, ReadLockWait),
		writer:  newConnection(url, lockWait),
	}
	stop := context.AfterFunc(ctx, m.reader.close)
	defer stop()
	if err := m.reader.use(m.prepare); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *MySQL) prepare(ctx context.Context, conn *sqlconn.Conn) error {
	found, err := m.readFormat(ctx, conn)
	if err == nil && found == 0 || mysqlerr.IsNoTable(err) {
		if err = m.create(ctx, conn); err == nil {
			found, err = m.readFormat(ctx, conn)
		}
	}
	if mysqlerr.HasCode(err, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR) {
		return fmt.Errorf("%w; grant CREATE, SELECT, INSERT, UPDATE and DELETE on %s.*", err, m.schema)
	}
	if err != nil {
		return err
	}
	return checkFormat(found)
}

func (m *MySQL) readFormat(ctx context.Context, conn *sqlconn.Conn) (uint64, error) {
	format, err := conn.Value(ctx, "SELECT format FROM "+m.head)
	if err != nil || format == "" {
		return 0, err
	}
	return strconv.ParseUint(format, 10, 64)
}

// create writes the head row last, and not at all if there are records without one.
func (m *MySQL) create(ctx context.Context, conn *sqlconn.Conn) error {
	return conn.Exec(ctx,
		"CREATE DATABASE IF NOT EXISTS "+m.schema,
		"CREATE TABLE IF NOT EXISTS "+m.records+` (
			id BINARY(32) PRIMARY KEY, version BIGINT UNSIGNED NOT NULL, deleted BOOL NOT NULL, value LONGBLOB NOT NULL,
			KEY (version)
		) ENGINE = InnoDB`,
		"CREATE TABLE IF NOT EXISTS "+m.leases+` (
			proxy VARBINARY(64) PRIMARY KEY, seen BIGINT UNSIGNED NOT NULL, expires DATETIME(6) NOT NULL
		) ENGINE = InnoDB`,
		"CREATE TABLE IF NOT EXISTS "+m.head+` (
			id TINYINT PRIMARY KEY, format INT UNSIGNED NOT NULL, version BIGINT UNSIGNED NOT NULL,
			horizon BIGINT UNSIGNED NOT NULL
		) ENGINE = InnoDB`,
		fmt.Sprintf("INSERT IGNORE INTO %s SELECT 1, %d, 1, 0 FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM %s)",
			m.head, Format1, m.records),
	)
}

// Read returns what changed after a position, or everything if deletions since then are already forgotten.
func (m *MySQL) Read(since Position) (update Update, err error) {
	err = m.reader.use(func(ctx context.Context, conn *sqlconn.Conn) (err error) {
		update, err = m.read(ctx, conn, since)
		if err == nil && since.Version > 0 && since.Version < update.Horizon {
			update, err = m.read(ctx, conn, Position{Stamp: since.Stamp})
		}
		return err
	})
	return update, err
}

// read uses a single statement, so that all it returns is from one moment.
func (m *MySQL) read(ctx context.Context, conn *sqlconn.Conn, since Position) (Update, error) {
	rows, err := conn.Query(ctx, fmt.Sprintf(`
		SELECT IF(deleted, 'deleted', 'record'), version, value FROM %[1]s WHERE version > %[4]d
		UNION ALL SELECT IF(expires > UTC_TIMESTAMP(6), 'lease', 'lapsed'), seen, proxy FROM %[2]s
		UNION ALL SELECT 'stamp', version, '' FROM %[1]s WHERE id = X'%[5]x'
		UNION ALL SELECT 'version', version, '' FROM %[3]s
		UNION ALL SELECT 'horizon', horizon, '' FROM %[3]s
		UNION ALL SELECT 'format', format, '' FROM %[3]s`, m.records, m.leases, m.head, since.Version, since.Stamp[:]))
	if err != nil {
		return Update{}, err
	}
	update := Update{Complete: since.Version == 0, Peers: map[string]uint64{}, Lapsed: map[string]uint64{}}
	head := map[string]uint64{}
	for _, row := range rows {
		number, err := strconv.ParseUint(row[1], 10, 64)
		if err != nil {
			return Update{}, Corrupt(err)
		}
		switch tag, value := row[0], row[2]; tag {
		case "record", "deleted":
			record := Record{Value: []byte(value), Deleted: tag == "deleted", Version: number}
			update.Records = append(update.Records, record)
		case "lease":
			update.Peers[value] = number
		case "lapsed":
			update.Lapsed[value] = number
		default:
			head[tag] = number
		}
	}
	update.Version, update.Horizon, update.HasStamp = head["version"], head["horizon"], head["stamp"] != 0
	return update, checkFormat(head["format"])
}

// Write commits the batch, lazy or not.
func (m *MySQL) Write(batch Batch) error {
	raise := fmt.Sprintf("UPDATE %s SET version = version + 1, format = GREATEST(format, "+
		"%d) WHERE id = 1 AND version = %d",
		m.head, batch.Format, batch.Base.Version)
	if stamp := batch.Base.Stamp; stamp != (Key{}) {
		raise += fmt.Sprintf(" AND EXISTS (SELECT 1 FROM %s WHERE id = X'%x')", m.records, stamp[:])
	}
	return m.writer.use(func(ctx context.Context, conn *sqlconn.Conn) error {
		if err := conn.Exec(ctx, "BEGIN"); err != nil {
			return err
		}
		raised, err := conn.Script(ctx, []byte(raise))
		if err != nil {
			return err
		}
		if raised[0].AffectedRows == 0 {
			return cmp.Or(conn.Exec(ctx, "ROLLBACK"), ErrStale)
		}
		return conn.Exec(ctx, append(m.replacements(batch), "COMMIT")...)
	})
}

func (m *MySQL) replacements(batch Batch) (statements []string) {
	var rows []string
	size := 0
	for i, record := range batch.Records {
		row := fmt.Sprintf("(X'%x', %d, %t, X'%x')", record.Key[:], batch.Base.Version+1, record.Deleted, record.Value)
		rows, size = append(rows, row), size+len(row)
		if size >= statementBytes || i == len(batch.Records)-1 {
			statements = append(statements,
				"REPLACE INTO "+m.records+" (id, version, deleted, value) VALUES "+strings.Join(rows, ", "))
			rows, size = nil, 0
		}
	}
	return statements
}

// Renew extends a process's lease, by the server's clock, and publishes the version that it has seen.
func (m *MySQL) Renew(proxy string, seen uint64, term time.Duration) error {
	err := m.renewer.execute(fmt.Sprintf(
		"REPLACE INTO %s (proxy, seen, expires) VALUES (X'%x', %d, UTC_TIMESTAMP(6) + INTERVAL %d MICROSECOND)",
		m.leases, proxy, seen, term.Microseconds()))
	if mysqlerr.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT) {
		return ErrReadLocked
	}
	return err
}

// Leave ends a lease, so that nobody waits for it to run out.
func (m *MySQL) Leave(proxy string) error {
	return m.renewer.execute(fmt.Sprintf("DELETE FROM %s WHERE proxy = X'%x'", m.leases, proxy))
}

// Prune forgets the records deleted after one version and up to another, and leases that ran out long ago.
func (m *MySQL) Prune(after, upTo uint64) error {
	return m.writer.execute(
		fmt.Sprintf("UPDATE %s SET horizon = GREATEST(horizon, %d) WHERE id = 1", m.head, upTo),
		fmt.Sprintf("DELETE FROM %s WHERE deleted AND version BETWEEN %d AND %d", m.records, after, upTo),
		fmt.Sprintf("DELETE FROM %s WHERE expires < UTC_TIMESTAMP(6) - INTERVAL 1 HOUR", m.leases),
	)
}

// KeepAlive stops the server from closing the idle connection for writes. Call it every few seconds.
func (m *MySQL) KeepAlive() error { return m.writer.execute("DO 0") }

// Close closes the connections.
func (m *MySQL) Close() error {
	m.reader.close()
	m.renewer.close()
	m.writer.close()
	return nil
}

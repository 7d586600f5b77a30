package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
)

const (
	defaultSchema = "tableroute"
	// statementBytes keeps a write of many records under any usual max_allowed_packet.
	statementBytes = 1 << 20
)

// MySQL is a store that several processes share. It is safe for concurrent use.
//
// A record's key is its table's primary key, so a target has one owner. Every write also raises the
// version in the head row, from the value that the writer saw, so no write rests on an outdated view.
type MySQL struct {
	schema, head, records, leases string // quoted names

	// Two connections, so that a write that waits for a lock cannot cost the lease.
	reader, writer connection
	// rewound stays set, since versions will be used again for other content.
	rewound atomic.Bool
}

var errRewound = errors.New("it went back to an earlier state, as after a restore or failover; run tableroute check --adopt and restart the proxy")

// OpenMySQL opens the store in the URL's database, by default tableroute, and creates it if need be.
func OpenMySQL(ctx context.Context, url dburl.URL) (*MySQL, error) {
	schema := cmp.Or(url.Database, defaultSchema)
	url.Database = ""
	m := &MySQL{
		schema:  sqltext.Identifier(schema),
		head:    sqltext.Qualified(schema, "ledger_head"),
		records: sqltext.Qualified(schema, "ledger_records"),
		leases:  sqltext.Qualified(schema, "ledger_leases"),
		reader:  connection{url: url},
		writer:  connection{url: url},
	}
	if err := m.writer.use(ctx, m.prepare); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *MySQL) prepare(conn *client.Conn) error {
	found, err := m.readFormat(conn)
	if err == nil && found == 0 || mysqlerr.IsNoTable(err) {
		if err = m.create(conn); err == nil {
			found, err = m.readFormat(conn)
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

func (m *MySQL) readFormat(conn *client.Conn) (uint64, error) {
	result, err := conn.Execute("SELECT format FROM " + m.head)
	if err != nil || result.RowNumber() == 0 {
		return 0, err
	}
	return result.GetUint(0, 0)
}

// create writes the head row last, and not at all if there are records without one.
func (m *MySQL) create(conn *client.Conn) error {
	return execute(conn,
		"CREATE DATABASE IF NOT EXISTS "+m.schema,
		"CREATE TABLE IF NOT EXISTS "+m.records+` (
			id BINARY(32) PRIMARY KEY, version BIGINT UNSIGNED NOT NULL, deleted BOOL NOT NULL, value LONGBLOB NOT NULL, KEY (version)
		) ENGINE = InnoDB`,
		"CREATE TABLE IF NOT EXISTS "+m.leases+` (
			proxy VARBINARY(64) PRIMARY KEY, seen BIGINT UNSIGNED NOT NULL, expires DATETIME(6) NOT NULL
		) ENGINE = InnoDB`,
		"CREATE TABLE IF NOT EXISTS "+m.head+` (
			id TINYINT PRIMARY KEY, format INT UNSIGNED NOT NULL, version BIGINT UNSIGNED NOT NULL, horizon BIGINT UNSIGNED NOT NULL
		) ENGINE = InnoDB`,
		fmt.Sprintf("INSERT IGNORE INTO %s SELECT 1, %d, 1, 0 FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM %s)", m.head, Format1, m.records),
	)
}

// Read returns what changed after a version, or everything if deletions since then are already forgotten.
func (m *MySQL) Read(since uint64) (update Update, err error) {
	err = m.reader.use(context.Background(), func(conn *client.Conn) (err error) {
		if update, err = m.read(conn, since); err == nil && since > 0 && since < update.Horizon {
			update, err = m.read(conn, 0)
		}
		return err
	})
	if err == nil && update.Version < since {
		m.rewound.Store(true)
	}
	if m.rewound.Load() {
		return Update{}, errRewound
	}
	return update, err
}

// read uses a single statement, so that all it returns is from one moment.
func (m *MySQL) read(conn *client.Conn, since uint64) (Update, error) {
	result, err := conn.Execute(fmt.Sprintf(`
		SELECT IF(deleted, 'deleted', 'record'), version, value FROM %[1]s WHERE version > %[4]d
		UNION ALL SELECT 'lease', seen, proxy FROM %[2]s WHERE expires > UTC_TIMESTAMP(6)
		UNION ALL SELECT 'version', version, '' FROM %[3]s
		UNION ALL SELECT 'horizon', horizon, '' FROM %[3]s
		UNION ALL SELECT 'format', format, '' FROM %[3]s`, m.records, m.leases, m.head, since))
	if err != nil {
		return Update{}, err
	}
	update := Update{Complete: since == 0, Peers: map[string]uint64{}}
	head := map[string]uint64{}
	for i, row := range result.Values {
		number, err := result.GetUint(i, 1)
		if err != nil {
			return Update{}, err
		}
		switch tag, value := string(row[0].AsString()), row[2].AsString(); tag {
		case "record", "deleted":
			update.Records = append(update.Records, Record{Value: value, Deleted: tag == "deleted", Version: number})
		case "lease":
			update.Peers[string(value)] = number
		default:
			head[tag] = number
		}
	}
	update.Version, update.Horizon = head["version"], head["horizon"]
	return update, checkFormat(head["format"])
}

// Write commits the batch, lazy or not.
func (m *MySQL) Write(batch Batch) error {
	if m.rewound.Load() {
		return errRewound
	}
	return m.writer.use(context.Background(), func(conn *client.Conn) error {
		if err := conn.Begin(); err != nil {
			return err
		}
		raised, err := conn.Execute(fmt.Sprintf(
			"UPDATE %s SET version = version + 1, format = GREATEST(format, %d) WHERE id = 1 AND version = %d",
			m.head, batch.Format, batch.Base))
		if err != nil {
			return err
		}
		if raised.AffectedRows == 0 {
			return cmp.Or(conn.Rollback(), ErrStale)
		}
		return execute(conn, append(m.replacements(batch), "COMMIT")...)
	})
}

func (m *MySQL) replacements(batch Batch) (statements []string) {
	var rows []string
	size := 0
	for i, record := range batch.Records {
		row := fmt.Sprintf("(X'%x', %d, %t, X'%x')", record.Key[:], batch.Base+1, record.Deleted, record.Value)
		rows, size = append(rows, row), size+len(row)
		if size >= statementBytes || i == len(batch.Records)-1 {
			statements = append(statements, "REPLACE INTO "+m.records+" (id, version, deleted, value) VALUES "+strings.Join(rows, ", "))
			rows, size = nil, 0
		}
	}
	return statements
}

// Renew extends a process's lease, by the server's clock, and publishes the version that it has seen.
func (m *MySQL) Renew(proxy string, seen uint64, term time.Duration) error {
	if m.rewound.Load() {
		return errRewound
	}
	return m.reader.execute(fmt.Sprintf("REPLACE INTO %s (proxy, seen, expires) VALUES (X'%x', %d, UTC_TIMESTAMP(6) + INTERVAL %d MICROSECOND)",
		m.leases, proxy, seen, term.Microseconds()))
}

// Leave ends a lease, so that nobody waits for it to run out.
func (m *MySQL) Leave(proxy string) error {
	return m.reader.execute(fmt.Sprintf("DELETE FROM %s WHERE proxy = X'%x'", m.leases, proxy))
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
func (m *MySQL) KeepAlive() error { return m.writer.use(context.Background(), (*client.Conn).Ping) }

// Close closes the connections.
func (m *MySQL) Close() error {
	m.reader.close()
	m.writer.close()
	return nil
}

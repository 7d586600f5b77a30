package lookup

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// LedgerTarget answers the ledger's questions. It is a [routing.Target].
type LedgerTarget struct{ Server *Server }

// namesAtOnce bounds the tables that one look at the process list searches for.
const namesAtOnce = 200

// Exists is [Server.MayExist].
func (t LedgerTarget) Exists(entry routing.Entry) (bool, error) { return t.Server.MayExist(entry) }

// InTransaction reports whether a transaction is open.
func (t LedgerTarget) InTransaction() bool { return t.Server.InTransaction() }

// ClientLeft reports whether the client is known to be gone.
func (t LedgerTarget) ClientLeft() bool {
	client := t.Server.lookup.Client()
	return client != nil && client.ClientLeft()
}

// KnownID returns the connection's number from the greeting, or 0.
func (t LedgerTarget) KnownID() uint64 {
	if client := t.Server.lookup.Client(); client != nil {
		return uint64(client.ConnectionID())
	}
	return 0
}

// ConnectionID asks for the connection's number.
func (t LedgerTarget) ConnectionID() (uint64, error) {
	rows, err := t.Server.Select("", "CONNECTION_ID()")
	if ids := numbers(rows); len(ids) == 1 {
		return ids[0], nil
	}
	return 0, unlessRefused(err)
}

// Activity tells what another connection is doing.
func (t LedgerTarget) Activity(id uint64) (routing.Activity, error) {
	rows, err := t.Server.Select(fmt.Sprintf("FROM information_schema.PROCESSLIST WHERE ID = %d", id), "COMMAND")
	switch {
	case err != nil || len(rows) > 0 && rows[0][0] != "Sleep":
		return routing.Busy, unlessRefused(err)
	case len(rows) > 0:
		return routing.Idle, nil
	}
	// The list hides other accounts' connections. This tells any account whether one exists, and harms none.
	explain := "EXPLAIN FOR CONNECTION "
	if t.Server.conn.Dialect.Flavor == lex.MariaDB {
		explain = "SHOW EXPLAIN FOR "
	}
	_, err = t.Server.Query(explain + strconv.FormatUint(id, 10))
	if mysqlerr.HasCode(err, mysql.ER_NO_SUCH_THREAD, mysql.ER_PARSE_ERROR, mysql.ER_NOT_SUPPORTED_YET) {
		return routing.Closed, nil
	}
	return routing.Busy, unlessRefused(err)
}

// Running returns the other connections, of those that the account may see, whose statement has run for at least
// age and names one of the tables as the rewriter spells a routed name. With no tables, any statement counts.
func (t LedgerTarget) Running(tables []routing.Name, age time.Duration) (ids []uint64, err error) {
	if len(tables) == 0 {
		return t.connectionsWhere("INFO IS NOT NULL", age)
	}
	for chunk := range slices.Chunk(tables, namesAtOnce) {
		conditions := make([]string, len(chunk))
		for i, table := range chunk {
			conditions[i] = fmt.Sprintf("LOCATE(X'%x', CAST(INFO AS BINARY))",
				sqltext.Qualified(table.Schema, table.Table))
		}
		found, err := t.connectionsWhere("("+strings.Join(conditions, " OR ")+")", age)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	return ids, nil
}

func (t LedgerTarget) connectionsWhere(condition string, age time.Duration) ([]uint64, error) {
	if seconds := int(age.Seconds()) - 1; seconds > 0 { // TIME counts whole seconds
		condition += fmt.Sprintf(" AND TIME >= %d", seconds)
	}
	rows, err := t.Server.Select("FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID() AND "+condition, "ID")
	return numbers(rows), unlessRefused(err)
}

// Fingerprint returns a hash of a table's columns, or "" if the account sees none.
func (t LedgerTarget) Fingerprint(table routing.Name) (string, error) {
	rows, err := t.columns(table)
	if err != nil || len(rows) == 0 {
		return "", unlessRefused(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", rows))), nil
}

func (t LedgerTarget) columns(table routing.Name) ([][]string, error) {
	if t.Server.catalogMayBeOld() {
		return t.Server.presentColumns(table)
	}
	return t.Server.Select("FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = "+sqltext.String(table.Schema)+
		" AND TABLE_NAME = "+sqltext.String(table.Table)+" ORDER BY ORDINAL_POSITION", "COLUMN_NAME", "COLUMN_TYPE")
}

// numbers returns those first values of rows that are numbers.
func numbers(rows [][]string) (list []uint64) {
	for _, row := range rows {
		if n, err := strconv.ParseUint(row[0], 10, 64); err == nil {
			list = append(list, n)
		}
	}
	return list
}

package follow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/snapshot"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// checkSettings looks at how the source writes its log.
func (l *link) checkSettings(ctx context.Context) (problems []error) {
	rows, err := l.source.Query(ctx, "SHOW GLOBAL VARIABLES WHERE variable_name IN "+
		"('log_bin', 'binlog_format', 'log_slave_updates', 'log_replica_updates')")
	if err != nil {
		return []error{err}
	}
	value := map[string]string{}
	for _, row := range rows {
		value[row[0]] = row[1]
	}
	if value["log_bin"] != "ON" {
		problems = append(problems, binlog.ErrNoLog)
	}
	if format := value["binlog_format"]; format != "ROW" {
		problems = append(problems, fmt.Errorf("the source's binlog_format is %s; run SET GLOBAL binlog_format=ROW, "+
			"put that in its config file, and let its clients connect again", format))
	}
	if cmp.Or(value["log_replica_updates"], value["log_slave_updates"]) == "OFF" {
		// Without the privilege to see this, there is nothing to go by.
		if channels, _ := l.source.Query(ctx, "SHOW REPLICA STATUS"); len(channels) > 0 {
			problems = append(problems, errors.New("the source is a replica that does not log what it applies; "+
				"start it with --log-slave-updates, or follow its own source"))
		}
	}
	return problems
}

// warnOfSettings names what the source's log cannot show.
func (l *link) warnOfSettings(ctx context.Context) error {
	annotations := "binlog_rows_query_log_events"
	if l.Pair.Source.IsMariaDB() {
		annotations = "binlog_annotate_row_events"
	}
	rows, err := l.source.Query(ctx, "SELECT @@global.binlog_row_image, @@global."+annotations)
	if err != nil {
		return err
	}
	if l.Pair.Source.IsMariaDB() && rows[0][0] != "FULL" {
		l.Notice("with binlog_row_image=" + rows[0][0] +
			", MariaDB does not log the columns that a REPLACE resets to " +
			"their defaults, so no replica sees that; set it to FULL")
	}
	keepsHistory := func(rule routing.Rule) bool { return rule.HistoryTable != "" }
	if rows[0][1] == "0" && slices.ContainsFunc(l.Router.Rules(), keepsHistory) {
		l.Notice("with " + annotations + " off, a REPLACE may be logged as an UPDATE, " +
			"whose old row a history keeps only with history-updates = true")
	}
	return nil
}

func isDenied(err error) bool {
	return mysqlerr.HasCode(err, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR,
		mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR)
}

// lacks returns the problem of an account without privileges, with the statement that mends it.
func lacks(ctx context.Context, side string, conn *sqlconn.Conn, privileges, on string) error {
	account, err := conn.Value(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return err
	}
	at := strings.LastIndexByte(account, '@')
	return fmt.Errorf("the %s's account lacks a privilege; run there: GRANT %s ON %s TO %s@%s", side, privileges, on,
		sqltext.Identifier(account[:max(at, 0)]), sqltext.Identifier(account[at+1:]))
}

// absentTable names a table that no server has. Statements on it show privileges, roles included, and do nothing.
func absentTable(schema string) string {
	return sqltext.Qualified(schema, strings.ToLower(rand.Text()))
}

// checkLogAccess tries what the run will do with the source's log.
func (l *link) checkLogAccess(ctx context.Context, startAt *binlog.Position) (problems []error) {
	note := func(err error, privilege string) {
		if isDenied(err) {
			err = lacks(ctx, "source", l.source, privilege, "*.*")
		}
		problems = append(problems, err)
	}
	if startAt == nil {
		note(l.source.Exec(ctx, "FLUSH LOCAL TABLES "+absentTable(l.StatusSchema)), "RELOAD")
	}
	from, err := binlog.End(ctx, l.source)
	switch {
	case errors.Is(err, binlog.ErrNoLog):
		return problems
	case err != nil:
		note(err, "REPLICATION CLIENT, REPLICATION SLAVE")
		return problems
	case startAt == nil:
		from = from.InFile() // For GTIDs the server would read through its last file.
	default:
		from = *startAt
		if err := binlog.Check(ctx, l.source, from); err != nil {
			return append(problems, err)
		}
	}
	note(binlog.Try(ctx, l.Origin, from), "REPLICATION SLAVE")
	return problems
}

// checkLogFilter finds schemas whose changes the source leaves out of its log.
func (l *link) checkLogFilter(ctx context.Context, inventory *snapshot.Inventory) (problems []error) {
	logged, err := binlog.Filter(ctx, l.source)
	if err != nil {
		return nil // checkLogAccess has said why.
	}
	for _, schema := range inventory.Schemas {
		if !logged(schema.Name) {
			problems = append(problems, fmt.Errorf("the source's binlog-do-db or binlog-ignore-db keeps %s "+
				"out of its log; remove that option, or leave the schema out with [filter] rules", schema.Name))
		}
	}
	return problems
}

// probes need a privilege each, and fail for lack of their table if they have it.
var probes = []struct{ privilege, statement string }{
	{"SELECT", "SELECT 1 FROM {table}"},
	{"INSERT", "INSERT INTO {table} VALUES ()"},
	{"UPDATE", "UPDATE {table} SET a = 1"},
	{"DELETE", "DELETE FROM {table}"},
	{"CREATE", "CREATE TABLE {table} LIKE {other}"},
	{"DROP", "DROP TABLE {table}"},
	{"ALTER", "ALTER TABLE {table} FORCE"},
	{"INDEX", "DROP INDEX a ON {table}"},
}

// checkTargetAccess tries each schema that the run will write to, and its own only if own is set.
func (l *link) checkTargetAccess(ctx context.Context, inventory *snapshot.Inventory, own bool) (problems []error) {
	scratch := l.ScratchPrefix() + "probe"
	var schemas []string
	if own {
		schemas = []string{l.StatusSchema, scratch}
	}
	for _, table := range inventory.Tables {
		if !slices.Contains(schemas, table.Target.Schema) {
			schemas = append(schemas, table.Target.Schema)
		}
	}
	for _, schema := range schemas {
		var missing []string
		for _, probe := range probes {
			names := strings.NewReplacer("{table}", absentTable(schema), "{other}", absentTable(schema))
			err := l.target.Exec(ctx, names.Replace(probe.statement))
			switch {
			case isDenied(err):
				missing = append(missing, probe.privilege)
			case mysqlerr.HasCode(err, mysql.ER_OPTION_PREVENTS_STATEMENT):
				return []error{fmt.Errorf("the target takes no writes from this account: %w; turn read_only off", err)}
			case l.target.Lost():
				return []error{err}
			}
		}
		if schema == scratch {
			schema = l.ScratchPrefix() + "%"
		}
		if len(missing) > 0 {
			problems = append(problems, lacks(ctx, "target", l.target, strings.Join(missing, ", "),
				sqltext.Identifier(schema)+".*"))
		}
	}
	return problems
}

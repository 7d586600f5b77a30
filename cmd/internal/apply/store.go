package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// statusFormat is the version of the engine's tables and of the digests in them.
const statusFormat = 1

// ExceptionsTable holds the changes that a conflict rule rejected. It is in the status schema.
const ExceptionsTable = "apply_exceptions"

// The engine's other tables in the status schema.
const (
	checkpointsTable = "apply_checkpoints"
	journalTable     = "apply_ddl"
	membersTable     = "apply_merged"
)

var statusColumns = map[string]string{
	checkpointsTable: `(
  origin VARCHAR(64) NOT NULL, name VARCHAR(255) NOT NULL,
  format SMALLINT UNSIGNED NOT NULL, value LONGBLOB NOT NULL,
  PRIMARY KEY (origin, name))`,

	journalTable: `(
  source_name VARCHAR(255) NOT NULL, log_file VARCHAR(255) NOT NULL, log_pos BIGINT UNSIGNED NOT NULL,
  digest BIGINT UNSIGNED NOT NULL,
  format SMALLINT UNSIGNED NOT NULL,
  done BOOL NOT NULL, tables_before BIGINT UNSIGNED NOT NULL,
  PRIMARY KEY (source_name, log_file, log_pos, digest))`,

	membersTable: `(
  target_schema VARCHAR(64) NOT NULL, target_table VARCHAR(64) NOT NULL,
  origin VARCHAR(64) NOT NULL, source_schema VARCHAR(64) NOT NULL, source_table VARCHAR(64) NOT NULL,
  format SMALLINT UNSIGNED NOT NULL, definition LONGBLOB NOT NULL,
  PRIMARY KEY (target_schema, target_table, origin, source_schema, source_table))`,

	ExceptionsTable: `(
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  format SMALLINT UNSIGNED NOT NULL, recorded_at DATETIME(6) NOT NULL,
  origin VARCHAR(64) NOT NULL, position VARCHAR(512) NOT NULL,
  source_schema VARCHAR(64) NOT NULL, source_table VARCHAR(64) NOT NULL,
  target_schema VARCHAR(64) NOT NULL, target_table VARCHAR(64) NOT NULL,
  operation VARCHAR(16) NOT NULL, row_key TEXT NOT NULL, cause VARCHAR(32) NOT NULL,
  rejected_row LONGTEXT NOT NULL)`,
}

const statusOptions = " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"

// store is the status schema on the target. Its names are never routed, and a dry run only reads it.
type store struct {
	ctx    context.Context
	target *target
	schema string
	notice func(string)
}

func (s *store) name(table string) string { return sqltext.Qualified(s.schema, table) }

// holds reports whether a name is kept for the status, a source's tables included.
func (s *store) holds(name routing.Name) bool {
	return name.Schema == s.schema && strings.HasPrefix(name.Table, "apply_")
}

// open creates the tables that are missing, and refuses those of another format.
func (s *store) open(tables ...string) error {
	for _, table := range slices.Compact(slices.Sorted(slices.Values(tables))) {
		if err := s.openTable(table, statusColumns[table]); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) openTable(table, columns string) error {
	name := s.name(table)
	rows, err := s.read(fmt.Sprintf("SELECT format FROM %s WHERE format <> %d LIMIT 1", name, statusFormat))
	if mysqlerr.IsNoTable(err) {
		err = s.write("CREATE DATABASE IF NOT EXISTS "+sqltext.Identifier(s.schema),
			"CREATE TABLE IF NOT EXISTS "+name+columns+statusOptions)
	}
	if err != nil {
		return fmt.Errorf("%w: %s: %w; grant access to it, or choose another --status-schema", ErrStatus, name, err)
	}
	if len(rows) > 0 {
		return fmt.Errorf("%w: %s has format %s and this release knows format %d; use the release that wrote it",
			ErrStatus, name, rows[0][0], statusFormat)
	}
	return nil
}

func (s *store) read(query string) ([][]string, error) {
	rows, err := s.target.Query(query)
	if s.target.dryRun != nil && mysqlerr.IsNoTable(err) {
		return nil, nil
	}
	return rows, err
}

func (s *store) write(statements ...string) error {
	if s.target.dryRun != nil {
		return nil
	}
	return s.target.change(statements...)
}

const lockPatience = time.Minute

// lock keeps other writers away from a subject. The server frees a lock only once it has
// finished its holder's last statement, so this also waits out what a killed process left going.
func (s *store) lock(subject string) error { return s.lockWithin(subject, lockPatience) }

func (s *store) lockWithin(subject string, patience time.Duration) error {
	if s.target.dryRun != nil {
		return nil
	}
	began, name := time.Now(), s.lockName(subject)
	if subject == originSubject("") {
		subject = "to this target (this may also be a follow; give each source its own --origin)"
	}
	for attempt := 0; s.ctx.Err() == nil; attempt++ {
		rows, err := s.target.Query("SELECT GET_LOCK(" + name + ", 1), IS_USED_LOCK(" + name + ")")
		switch {
		case mysqlerr.HasCode(err, mysql.ER_LOCK_DEADLOCK, mysqlerr.UserLockDeadlock):
			return fmt.Errorf("%w: another apply is writing %s and waits for a table of this run; "+
				"give each run its own tables", ErrBusy, subject)
		case err != nil:
			return err
		case rows[0][0] == "1":
			return nil
		case time.Since(began) > patience:
			return fmt.Errorf("%w: another apply is writing %s on the target's connection %s; "+
				"let it end, or KILL that connection if its process is gone", ErrBusy, subject, rows[0][1])
		case attempt == 0:
			s.notice("waiting for another apply that is writing " + subject)
		}
	}
	return context.Cause(s.ctx)
}

func (s *store) unlock(subject string) error {
	return s.write("DO RELEASE_LOCK(" + s.lockName(subject) + ")")
}

// lockName must stay as it is, so that two releases keep each other out.
func (s *store) lockName(subject string) string {
	return fmt.Sprintf("'tableroute.apply.%016x'", Digest(s.name("apply_status"), subject))
}

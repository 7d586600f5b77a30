package debezium

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// statusFormat is the version of the status tables and of the digests in them.
const statusFormat = 1

const (
	statusColumns = `(
  source_schema VARCHAR(64) NOT NULL, source_table VARCHAR(64) NOT NULL,
  target_schema VARCHAR(64) NOT NULL, target_table VARCHAR(64) NOT NULL,
  format SMALLINT UNSIGNED NOT NULL,
  source_name VARCHAR(255) NOT NULL, server_id BIGINT UNSIGNED NOT NULL,
  log_file VARCHAR(255) NOT NULL, log_pos BIGINT UNSIGNED NOT NULL,
  log_row BIGINT UNSIGNED NOT NULL, ordinal BIGINT UNSIGNED NOT NULL,
  ddl_file VARCHAR(255) NOT NULL, ddl_pos BIGINT UNSIGNED NOT NULL,
  snapshot BOOL NOT NULL, snapshot_finished BOOL NOT NULL, snapshot_alone BOOL NOT NULL,
  snapshot_digest BIGINT UNSIGNED NOT NULL, digests MEDIUMBLOB NOT NULL,
  PRIMARY KEY (source_schema, source_table, target_schema, target_table))`

	journalColumns = `(
  source_name VARCHAR(255) NOT NULL, log_file VARCHAR(255) NOT NULL, log_pos BIGINT UNSIGNED NOT NULL,
  digest BIGINT UNSIGNED NOT NULL,
  format SMALLINT UNSIGNED NOT NULL,
  done BOOL NOT NULL, tables_before BIGINT UNSIGNED NOT NULL,
  PRIMARY KEY (source_name, log_file, log_pos, digest))`

	tableOptions = " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"
)

// store keeps apply_status and apply_ddl on the target. Their names are never routed.
type store struct {
	target          *target
	status, journal string
	readOnly        bool
	notice          func(string)
}

func openStore(target *target, o Options) (*store, error) {
	s := &store{
		target:   target,
		status:   sqltext.Qualified(o.StatusSchema, "apply_status"),
		journal:  sqltext.Qualified(o.StatusSchema, "apply_ddl"),
		readOnly: o.DryRun != nil,
		notice:   o.Notice,
	}
	for name, columns := range map[string]string{s.status: statusColumns, s.journal: journalColumns} {
		rows, err := s.read("SELECT format FROM " + name + " WHERE format <> " + strconv.Itoa(statusFormat) + " LIMIT 1")
		if mysqlerr.IsNoTable(err) {
			err = s.write("CREATE DATABASE IF NOT EXISTS "+sqltext.Identifier(o.StatusSchema), "CREATE TABLE IF NOT EXISTS "+name+columns+tableOptions)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %s: %w; grant access to it, or choose another --status-schema", ErrStatus, name, err)
		}
		if len(rows) > 0 {
			return nil, fmt.Errorf("%w: %s has format %s and this release knows format %d; use the release that wrote it", ErrStatus, name, rows[0][0], statusFormat)
		}
	}
	return s, nil
}

func (s *store) read(query string) ([][]string, error) {
	rows, err := s.target.Query(query)
	if s.readOnly && mysqlerr.IsNoTable(err) {
		return nil, nil
	}
	return rows, err
}

func (s *store) write(statements ...string) error {
	if s.readOnly {
		return nil
	}
	return s.target.exec(strings.Join(statements, ";"))
}

func (s *store) load(t *table) error {
	rows, err := s.read(fmt.Sprintf("SELECT source_name, server_id, log_file, log_pos, log_row, ordinal, ddl_file, ddl_pos, "+
		"snapshot, snapshot_finished, snapshot_alone, snapshot_digest, digests FROM %s "+
		"WHERE source_schema=%s AND source_table=%s AND target_schema=%s AND target_table=%s", s.status,
		sqltext.String(t.source.Schema), sqltext.String(t.source.Table), sqltext.String(t.target.Schema), sqltext.String(t.target.Table)))
	if len(rows) == 0 {
		return err
	}
	row := rows[0]
	t.progress = progress{
		at:        position{row[0], number(row[1]), row[2], number(row[3])},
		row:       number(row[4]),
		ordinal:   number(row[5]),
		changedAt: position{row[0], number(row[1]), row[6], number(row[7])},
		snapshot:  row[8] == "1",
		finished:  row[9] == "1",
		alone:     row[10] == "1",
		running:   number(row[11]),
	}
	for packed := []byte(row[12]); len(packed) >= 8; packed = packed[8:] {
		t.trail = append(t.trail, binary.BigEndian.Uint64(packed))
	}
	return nil
}

// number reads a column that the server holds as an unsigned integer.
func number(cell string) uint64 {
	n, _ := strconv.ParseUint(cell, 10, 64)
	return n
}

// saving returns the statement that records a table's progress.
func (s *store) saving(t *table, p progress) string {
	var trail []byte
	for _, digest := range p.trail {
		trail = binary.BigEndian.AppendUint64(trail, digest)
	}
	return fmt.Sprintf("REPLACE INTO %s VALUES (%s,%s,%s,%s,%d,%s,%d,%s,%d,%d,%d,%s,%d,%t,%t,%t,%d,X'%x')", s.status,
		sqltext.String(t.source.Schema), sqltext.String(t.source.Table), sqltext.String(t.target.Schema), sqltext.String(t.target.Table),
		statusFormat, sqltext.String(cmp.Or(p.at.source, p.changedAt.source)), cmp.Or(p.at.server, p.changedAt.server),
		sqltext.String(p.at.file), p.at.offset, p.row, p.ordinal, sqltext.String(p.changedAt.file), p.changedAt.offset,
		p.snapshot, p.finished, p.alone, p.running, trail)
}

// tablesOf lists the source tables of a schema that have a status row.
func (s *store) tablesOf(schema string) ([]routing.Name, error) {
	rows, err := s.read("SELECT DISTINCT source_table FROM " + s.status + " WHERE source_schema=" + sqltext.String(schema) + " ORDER BY 1")
	names := make([]routing.Name, len(rows))
	for i, row := range rows {
		names[i] = routing.Name{Schema: schema, Table: row[0]}
	}
	return names, err
}

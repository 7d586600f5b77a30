package debezium

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

const (
	tableColumns = `
  source_schema VARCHAR(64) NOT NULL, source_table VARCHAR(64) NOT NULL,
  target_schema VARCHAR(64) NOT NULL, target_table VARCHAR(64) NOT NULL,
  format SMALLINT UNSIGNED NOT NULL,`
	tableKey = "source_schema, source_table, target_schema, target_table"

	progressColumns = `
  source_name VARCHAR(255) NOT NULL, server_id BIGINT UNSIGNED NOT NULL,
  log_file VARCHAR(255) NOT NULL, log_pos BIGINT UNSIGNED NOT NULL,
  log_row BIGINT UNSIGNED NOT NULL, ordinal BIGINT UNSIGNED NOT NULL,
  ddl_file VARCHAR(255) NOT NULL, ddl_pos BIGINT UNSIGNED NOT NULL,
  snapshot BOOL NOT NULL, snapshot_finished BOOL NOT NULL, snapshot_alone BOOL NOT NULL,
  snapshot_digest BIGINT UNSIGNED NOT NULL, digests MEDIUMBLOB NOT NULL,`

	statusColumns = "(" + tableColumns + progressColumns + " PRIMARY KEY (" + tableKey + "))"
	// The key of apply_status has no room for an origin, so named origins have a table of their own.
	originStatusColumns = "(origin VARCHAR(64) NOT NULL," + tableColumns + progressColumns +
		" PRIMARY KEY (origin, " + tableKey + "))"

	windowColumns = `(
  table_digest BIGINT UNSIGNED NOT NULL, slot SMALLINT UNSIGNED NOT NULL,
  format SMALLINT UNSIGNED NOT NULL,
  chunk BIGINT UNSIGNED NOT NULL, header BLOB NOT NULL, entries BLOB NOT NULL,
  PRIMARY KEY (table_digest, slot))`
)

// store keeps each table's progress, window and sample on the target.
type store struct {
	writer                 *apply.Writer
	status, window, sample *apply.StatusTable
	origin                 string
}

func openStore(w *apply.Writer) (s *store, err error) {
	s = &store{writer: w, origin: w.Router().Origin()}
	name, columns := "apply_status", statusColumns
	if s.origin != "" {
		name, columns = "apply_status_by_origin", originStatusColumns
	}
	s.status, err = w.StatusTable(name, columns)
	if err != nil {
		return nil, err
	}
	s.window, err = w.StatusTable("apply_window", windowColumns)
	if err != nil {
		return nil, err
	}
	s.sample, err = w.StatusTable("apply_sample", sampleColumns)
	return s, err
}

func (s *store) where(conditions ...string) string {
	if s.origin != "" {
		conditions = append(conditions, "origin="+sqltext.String(s.origin))
	}
	return "WHERE " + strings.Join(conditions, " AND ")
}

// load reads a table's progress and the newest chunk of its window.
func (s *store) load(t *table) error {
	names := []string{t.source.Schema, t.source.Table, t.target.Schema, t.target.Table}
	t.id = apply.Digest(append(names, s.origin)...)
	t.statusKey = "status " + strconv.FormatUint(t.id, 36)
	var literals, conditions []string
	if s.origin != "" {
		literals = append(literals, sqltext.String(s.origin))
	}
	for i, column := range strings.Split(tableKey, ", ") {
		literals = append(literals, sqltext.String(names[i]))
		conditions = append(conditions, column+"="+sqltext.String(names[i]))
	}
	t.statusValues = strings.Join(literals, ",")
	rows, err := s.status.Select("source_name, server_id, log_file, log_pos, log_row, ordinal, ddl_file, ddl_pos, "+
		"snapshot, snapshot_finished, snapshot_alone, snapshot_digest, digests", s.where(conditions...))
	if err != nil {
		return err
	}
	if len(rows) > 0 {
		t.progress = parseProgress(rows[0])
	}
	return s.loadNewest(t, len(rows) > 0)
}

func parseProgress(row []string) progress {
	source, server := row[0], apply.Unsigned(row[1])
	p := progress{
		at:        position{source: source, server: server, file: row[2], offset: apply.Unsigned(row[3])},
		row:       apply.Unsigned(row[4]),
		ordinal:   apply.Unsigned(row[5]),
		changedAt: position{source: source, server: server, file: row[6], offset: apply.Unsigned(row[7])},
		snapshot:  row[8] == "1",
		finished:  row[9] == "1",
		alone:     row[10] == "1",
		running:   apply.Unsigned(row[11]),
	}
	for packed := []byte(row[12]); len(packed) >= 8; packed = packed[8:] {
		p.trail = append(p.trail, binary.BigEndian.Uint64(packed))
	}
	return p
}

// header is stored with each chunk. Only the newest chunk's progress counts.
type header struct {
	Floor     position `json:"floor"`
	At        position `json:"at"`
	Ordinal   uint64   `json:"ordinal"`
	ChangedAt position `json:"changed_at"`
	marks
}

// loadNewest starts the window anew if it does not belong to the status row, which a person
// may have deleted, or an earlier release moved on.
func (s *store) loadNewest(t *table, hasStatus bool) error {
	chunks, head, err := s.readChunks(t, "AND chunk=(SELECT MAX(chunk) FROM "+s.window.Name+" "+t.windowRows()+")")
	if err != nil {
		return err
	}
	if len(chunks) == 0 || !hasStatus || head.At.compareInLog(t.at) != 0 || head.Ordinal != t.ordinal {
		t.setChunk(chunk{number: min(t.ordinal, 1), floor: t.at}) // Chunk 0 begins with the table's first event.
		t.SampledFrom = new(t.at)
		if len(chunks) == 0 {
			return nil
		}
		if err := s.sample.Delete(t.windowRows()); err != nil {
			return err
		}
		return s.window.Delete(t.windowRows())
	}
	t.marks, t.at.gtid = head.marks, head.At.gtid
	if head.ChangedAt.compareInLog(t.changedAt) == 0 {
		t.changedAt.gtid = head.ChangedAt.gtid
	}
	t.setChunk(chunks[0])
	return nil
}

// readWindow returns a table's whole window.
func (s *store) readWindow(t *table) (*recall, error) {
	if err := s.writer.Flush(); err != nil {
		return nil, err
	}
	chunks, _, err := s.readChunks(t, fmt.Sprintf("AND chunk < %d", t.chunk.number))
	return newRecall(append(chunks, t.chunk)), err
}

func (s *store) readChunks(t *table, condition string) (chunks []chunk, newest header, err error) {
	rows, err := s.window.Select("chunk, header, entries", t.windowRows()+" "+condition+" ORDER BY chunk")
	for _, row := range rows {
		newest = header{}
		entries, damage := parseEntries([]byte(row[2]))
		if damage := cmp.Or(damage, json.Unmarshal([]byte(row[1]), &newest)); damage != nil {
			return nil, newest, fmt.Errorf("%w: the window of %s cannot be read: %w; run DELETE FROM %s %s",
				apply.ErrStatus, t.source, damage, s.window.Name, t.windowRows())
		}
		chunks = append(chunks, chunk{apply.Unsigned(row[0]), newest.Floor, entries})
	}
	return chunks, newest, err
}

func (t *table) windowRows() string { return "WHERE table_digest=" + strconv.FormatUint(t.id, 10) }

// tablesWhere lists the source tables that have a status row with a value in a column.
func (s *store) tablesWhere(column, value string) ([]routing.Name, error) {
	rows, err := s.status.Select("DISTINCT source_schema, source_table",
		s.where(column+"="+sqltext.String(value))+" ORDER BY 1, 2")
	names := make([]routing.Name, len(rows))
	for i, row := range rows {
		names[i] = routing.Name{Schema: row[0], Table: row[1]}
	}
	return names, err
}

// checkpoint is a table's state after one event. It is written as two rows, and a third once its chunk is full.
type checkpoint struct {
	store    *store
	table    *table // only for its names
	progress progress
	chunk    chunk
	chunkKey string
	counts   written
}

func (s *store) checkpoint(t *table) *checkpoint {
	return &checkpoint{store: s, table: t, progress: t.progress, chunk: t.chunk, chunkKey: t.chunkKey}
}

func (c *checkpoint) appendTo(list []apply.Checkpoint) []apply.Checkpoint {
	if len(c.chunk.entries) == chunkSize {
		list = append(list, (*sampleRow)(c))
	}
	return append(list, (*statusRow)(c), (*windowRow)(c))
}

type statusRow checkpoint

func (r *statusRow) Key() string { return r.table.statusKey }

func (r *statusRow) AppendSQL(dst []byte) []byte {
	p := &r.progress
	var trail []byte
	for _, digest := range p.trail {
		trail = binary.BigEndian.AppendUint64(trail, digest)
	}
	return fmt.Appendf(dst, "REPLACE INTO %s VALUES (%s,%d,%s,%d,%s,%d,%d,%d,%s,%d,%t,%t,%t,%d,X'%x')",
		r.store.status.Name, r.table.statusValues, apply.StatusFormat,
		sqltext.String(cmp.Or(p.at.source, p.changedAt.source)), cmp.Or(p.at.server, p.changedAt.server),
		sqltext.String(p.at.file), p.at.offset, p.row, p.ordinal, sqltext.String(p.changedAt.file), p.changedAt.offset,
		p.snapshot, p.finished, p.alone, p.running, trail)
}

type windowRow checkpoint

func (r *windowRow) Key() string { return r.chunkKey }

func (r *windowRow) AppendSQL(dst []byte) []byte {
	p := &r.progress
	head, _ := json.Marshal(header{r.chunk.floor, p.at, p.ordinal, p.changedAt, p.marks}) // only numbers and strings
	dst = fmt.Appendf(dst, "REPLACE INTO %s VALUES (%d,%d,%d,%d,X'%x',FROM_BASE64('", r.store.window.Name,
		r.table.id, r.chunk.number%windowChunks, apply.StatusFormat, r.chunk.number, head)
	entries := appendEntries(make([]byte, 0, 40*len(r.chunk.entries)), r.chunk.entries)
	return append(base64.StdEncoding.AppendEncode(dst, entries), "'))"...)
}

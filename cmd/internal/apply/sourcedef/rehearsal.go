package sourcedef

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/scratch"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// stage is the connection on which an origin's DDL is tried out.
type stage struct {
	origin *Origin
	conn   *sqlconn.Conn
}

// scratchSettings let the target take any table that a source can have.
func (o *Origin) scratchSettings() string {
	return strings.Join(slices.Concat(
		[]string{"SET NAMES utf8mb4, sql_mode='', foreign_key_checks=0, time_zone='+00:00'"},
		o.Pair.Lenient(), o.Pair.ExplicitTimestamps(true)), ",")
}

func (s *stage) connect(ctx context.Context) (*sqlconn.Conn, error) {
	if s.conn != nil && s.conn.Exec(ctx, "DO 0") == nil {
		return s.conn, nil
	}
	s.close()
	conn, err := sqlconn.Open(ctx, s.origin.Target, sqlconn.Options{})
	if err != nil {
		return nil, fmt.Errorf("%w: %s", apply.ErrLost, err.Error())
	}
	s.conn = conn
	// This spares the target's replicas. Without the privilege they only do some needless work.
	_ = conn.Exec(ctx, "SET sql_log_bin=0")
	// The lock waits for a statement that a killed run has left running.
	lock := fmt.Sprintf("%s%016x", s.origin.ScratchPrefix(), xxhash.Sum64String(s.origin.Name))
	_, err = conn.Value(ctx, "SELECT GET_LOCK("+sqltext.String(lock)+", 3600)")
	return conn, LostTarget(err)
}

func (s *stage) close() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

// LostTarget tells the loss of the target from that of the source.
func LostTarget(err error) error {
	if errors.Is(err, sqlconn.ErrLost) {
		return fmt.Errorf("%w: %s", apply.ErrLost, err.Error())
	}
	return err
}

// rehearsal is one use of the scratch schemas. Its methods take source names.
type rehearsal struct {
	ctx     context.Context
	conn    *sqlconn.Conn
	origin  *Origin
	schemas scratch.Schemas
}

// use calls work with a scratch schema in mind for each source schema, and none in existence.
func (s *stage) use(ctx context.Context, schemas []string, work func(*rehearsal) error) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	r := &rehearsal{ctx: ctx, conn: conn, origin: s.origin, schemas: scratch.Schemas{
		StatusSchema: s.origin.statusSchema(), Owner: s.origin.Name, Sources: schemas,
		Exec: func(statements ...string) error { return conn.Exec(ctx, statements...) },
	}}
	if err := r.clear(); err != nil {
		return LostTarget(err)
	}
	return LostTarget(errors.Join(work(r), r.clear()))
}

func (r *rehearsal) clear() error {
	if err := r.conn.Exec(r.ctx, r.origin.scratchSettings()); err != nil {
		return err
	}
	return r.schemas.Clear()
}

func (r *rehearsal) createSchema(schema, collation string) error {
	return r.schemas.Create(schema, "", collation)
}

func (r *rehearsal) createTable(name routing.Name, body string) error {
	place := r.schemas.Place(name)
	return r.conn.Exec(r.ctx, "CREATE TABLE "+sqltext.Qualified(place.Schema, place.Table)+body)
}

func (r *rehearsal) run(st apply.Statement) error {
	st.Context.Schema, st.Context.FoldCase = st.Schema, r.origin.Pair.Source.FoldsCase
	sql, err := r.schemas.Prepare(st.SQL, st.Context, r.conn.Server().Version)
	if err != nil {
		return err
	}
	settings := slices.Concat(st.Settings, []string{"foreign_key_checks=0"})
	if !st.Time.IsZero() {
		settings = append(settings, "timestamp="+strconv.FormatInt(st.Time.Unix(), 10))
	}
	return r.conn.Exec(r.ctx, "SET "+strings.Join(settings, ","), sql, r.origin.scratchSettings())
}

func (r *rehearsal) readTable(name routing.Name) (*Table, error) {
	table, _, err := ReadTable(name, r.schemas.Place(name), r.conn.Bind(r.ctx))
	return table, err
}

func (r *rehearsal) collation(schema routing.Name) (string, error) {
	return r.conn.Value(r.ctx, "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name="+
		sqltext.String(r.schemas.Place(schema).Schema))
}

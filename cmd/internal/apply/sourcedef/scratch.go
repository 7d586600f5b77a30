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
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// maxLeftDirectories bounds the search for a usable name.
const maxLeftDirectories = 100

// scratch makes schemas on the target that last for one statement.
type scratch struct {
	origin *Origin
	conn   *sqlconn.Conn
}

// ScratchSchema returns the name of one of the schemas in which an origin's DDL is tried out.
func (o *Origin) ScratchSchema(i int) string {
	return strings.ToLower(fmt.Sprintf("%s%08x_%d", o.scratchPrefix(), uint32(xxhash.Sum64String(o.Name)), i))
}

// scratchSettings let the target take any table that a source can have.
func (o *Origin) scratchSettings() string {
	return strings.Join(slices.Concat(
		[]string{"SET NAMES utf8mb4, sql_mode='', foreign_key_checks=0, time_zone='+00:00'"},
		o.Pair.Lenient(), o.Pair.ExplicitTimestamps(true)), ",")
}

func (s *scratch) connect(ctx context.Context) (*sqlconn.Conn, error) {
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
	_, err = conn.Value(ctx, "SELECT GET_LOCK("+sqltext.String(s.origin.ScratchSchema(0))+", 3600)")
	return conn, LostTarget(err)
}

func (s *scratch) close() {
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
	schemas []string
	numbers []int // of each one's scratch schema
}

// use calls work with a scratch schema in mind for each source schema, and none in existence.
func (s *scratch) use(ctx context.Context, schemas []string, work func(*rehearsal) error) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	r := &rehearsal{ctx: ctx, conn: conn, origin: s.origin, schemas: schemas}
	if err := r.clear(); err != nil {
		return LostTarget(err)
	}
	return LostTarget(errors.Join(work(r), r.clear()))
}

// clear gives each source schema a scratch schema that does not exist. A name is passed over if a crash of MySQL
// has left its directory behind, since no statement can drop or create that.
func (r *rehearsal) clear() error {
	if err := r.conn.Exec(r.ctx, r.origin.scratchSettings()); err != nil {
		return err
	}
	r.numbers = nil
	for n := 0; len(r.numbers) < len(r.schemas); n++ {
		err := r.conn.Exec(r.ctx, "DROP DATABASE IF EXISTS "+sqltext.Identifier(r.origin.ScratchSchema(n)))
		switch {
		case err == nil:
			r.numbers = append(r.numbers, n)
		case !mysqlerr.HasCode(err, mysqlerr.SchemaDirectoryLeft) || n >= len(r.numbers)+maxLeftDirectories:
			return err
		}
	}
	return nil
}

func (r *rehearsal) place(schema string) string {
	return r.scratchSchema(slices.Index(r.schemas, schema))
}

func (r *rehearsal) scratchSchema(i int) string {
	if i >= 0 && i < len(r.numbers) {
		i = r.numbers[i]
	}
	return r.origin.ScratchSchema(i)
}

func (r *rehearsal) createSchema(schema, collation string) error {
	create := "CREATE DATABASE " + sqltext.Identifier(r.place(schema))
	if collation != "" {
		create += " COLLATE " + sqltext.Identifier(collation)
	}
	return r.conn.Exec(r.ctx, create)
}

func (r *rehearsal) createTable(name routing.Name, body string) error {
	return r.conn.Exec(r.ctx, "CREATE TABLE "+sqltext.Qualified(r.place(name.Schema), name.Table)+body)
}

// run runs a statement with each schema's name replaced. Any other schema becomes one that does not exist,
// so that nothing real is touched.
func (r *rehearsal) run(st apply.Statement) error {
	var rules []routing.Rule
	elsewhere := routing.Rule{Matcher: []string{"*.*"}, TargetSchema: r.origin.scratchPrefix() + "none"}
	for _, schema := range r.schemas {
		matcher := sqltext.Identifier(schema) + ".*"
		rules = append(rules, routing.Rule{Matcher: []string{matcher}, TargetSchema: r.place(schema)})
		elsewhere.Matcher = append(elsewhere.Matcher, "!"+matcher)
	}
	folds := r.origin.Pair.Source.FoldsCase
	router, err := routing.New(routing.Config{CaseSensitive: !folds, Rules: append(rules, elsewhere)})
	if err != nil {
		return err
	}
	session := rewrite.New(router, rewrite.Options{CacheBytes: 1 << 20}).NewSession(r.conn.Server().Version, nil)
	st.Context.Schema, st.Context.FoldCase = st.Schema, folds
	session.Assume(st.Context)
	step, err := session.Query([]byte(st.SQL), false)
	if err != nil {
		return err
	}
	current := r.origin.Key(routing.Name{Schema: st.Schema}).Schema
	home := r.scratchSchema(max(0, slices.Index(r.schemas, current)))
	if err := r.conn.Exec(r.ctx, "USE "+sqltext.Identifier(home)); err != nil && !mysqlerr.IsServerError(err) {
		return err
	}
	settings := slices.Concat(st.Settings, []string{"foreign_key_checks=0"})
	if !st.Time.IsZero() {
		settings = append(settings, "timestamp="+strconv.FormatInt(st.Time.Unix(), 10))
	}
	return r.conn.Exec(r.ctx, "SET "+strings.Join(settings, ","), step.SQL.String(), r.origin.scratchSettings())
}

func (r *rehearsal) readTable(name routing.Name) (*Table, error) {
	table, _, err := ReadTable(name, routing.Name{Schema: r.place(name.Schema), Table: name.Table}, r.conn.Bind(r.ctx))
	return table, err
}

func (r *rehearsal) collation(schema string) (string, error) {
	return r.conn.Value(r.ctx, "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name="+
		sqltext.String(r.place(schema)))
}

package apply

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

const utf8mb4GeneralCI = 45

// session routes a source's statements and runs them on the target, as the proxy would for a client.
type session struct {
	target   *target
	router   *routing.Router
	ledger   *routing.Ledger
	notice   func(string)
	rewriter *rewrite.Rewriter
	live     *rewrite.Session
	reader   *rewrite.Session // offline, to read a statement before anything is done about it
}

func newSession(target *target, router *routing.Router, options Options) (*session, error) {
	ledger := options.Ledger.For(router)
	if options.DryRun != nil {
		var err error
		ledger, err = copyOf(ledger, router)
		if err != nil {
			return nil, err
		}
	}
	s := &session{target: target, router: router, ledger: ledger, notice: options.Notice}
	s.rewriter = rewrite.New(router, rewrite.Options{Ledger: ledger, CacheBytes: 4 << 20})
	s.reader = s.rewriter.NewSession(s.version(), nil)
	return s, s.restart()
}

// copyOf gives a dry run a ledger that it may change.
func copyOf(ledger *routing.Ledger, router *routing.Router) (*routing.Ledger, error) {
	scratch := routing.NewLedger()
	for _, entry := range ledger.Entries() {
		if err := record(scratch, routing.Change{Claim: []routing.Entry{entry}}); err != nil {
			return nil, err
		}
	}
	for _, schema := range ledger.Schemas() {
		if err := record(scratch, routing.Change{PutSchema: &schema}); err != nil {
			return nil, err
		}
	}
	return scratch.For(router), nil
}

func record(ledger *routing.Ledger, change routing.Change) error {
	pending, err := ledger.Begin(change)
	if err != nil {
		return err
	}
	return pending.Commit()
}

func (s *session) version() string { return s.target.conn.Server().Version }

// restart starts over with no default schema.
func (s *session) restart() error {
	if s.target.dryRun != nil {
		s.live = s.rewriter.NewSession(s.version(), nil)
		s.live.Assume(s.context(Statement{}))
		return nil
	}
	s.live = s.rewriter.NewSession(s.version(), s.target)
	if _, err := s.live.Login(nil, utf8mb4GeneralCI); err != nil {
		return err
	}
	return s.live.LoggedIn()
}

func (s *session) context(st Statement) rewrite.Context {
	context := st.Context
	context.Schema, context.FoldCase = st.Schema, s.target.conn.Server().FoldsCase
	return context
}

func (s *session) analyze(st Statement) (rewrite.Analysis, error) {
	s.reader.Assume(s.context(st))
	return s.reader.Analyze([]byte(st.SQL))
}

// claim makes a source table an owner of its target, or fails if it may not write there.
func (s *session) claim(source routing.Name) error {
	for _, op := range []Op{Insert, Update, Delete} {
		if !s.router.Ignores(source, op.event()) {
			_, _, err := s.live.RouteRows(source, op.event())
			return err
		}
	}
	return nil
}

// use makes a statement's schema the default. If there is no such schema there is no default,
// so that the statement that creates it can run and no bare name goes astray.
func (s *session) use(st Statement) error {
	if s.target.dryRun != nil {
		s.live.Assume(s.context(st))
		return nil
	}
	if st.Schema != "" {
		err := s.send("USE " + sqltext.Identifier(st.Schema))
		if !mysqlerr.HasCode(err, mysql.ER_BAD_DB_ERROR, mysql.ER_DBACCESS_DENIED_ERROR) {
			return err
		}
	}
	// A connection cannot be rid of its default, but nothing can be changed in this one.
	if err := s.target.change("USE information_schema"); err != nil {
		return err
	}
	return s.restart()
}

// run runs a statement under its own schema and settings, and puts the writer's back.
func (s *session) run(st Statement) error {
	if err := s.use(st); err != nil {
		return err
	}
	if s.target.dryRun != nil {
		st.Time = time.Time{} // It would only clutter what is printed.
		return withSettings(st, func(sql string) error { return s.target.change(sql) },
			func() error { return s.send(st.SQL) })
	}
	// The settings pass through the rewriter, which must read the statement as the server will.
	return withSettings(st, s.send, func() error { return s.send(st.SQL) })
}

func withSettings(st Statement, send func(string) error, work func() error) error {
	settings := slices.Clip(st.Settings)
	if !st.Time.IsZero() {
		stamp := fmt.Sprintf("timestamp=%d.%06d", st.Time.Unix(), st.Time.Nanosecond()/1000)
		settings = slices.Insert(settings, 0, stamp)
	}
	if len(settings) == 0 {
		return work()
	}
	if err := send("SET " + strings.Join(settings, ", ")); err != nil {
		return err
	}
	err := work()
	reset := "SET "
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		if !slices.Contains(withoutDefault, strings.ToLower(strings.TrimSpace(name))) && !isUserVariable(name) {
			reset += name + "=DEFAULT, "
		}
	}
	if failure := send(reset + "NAMES utf8mb4, " + sessionSettings); failure != nil && err == nil {
		return &unrecordedError{failure}
	}
	return err
}

// withoutDefault lists the variables that serve one statement, and cannot be set to DEFAULT.
var withoutDefault = []string{"insert_id", "last_insert_id", "rand_seed1", "rand_seed2", "pseudo_thread_id"}

func isUserVariable(name string) bool {
	return strings.HasPrefix(name, "@") && !strings.HasPrefix(name, "@@")
}

// send routes and runs one statement with source names.
func (s *session) send(sql string) error {
	step, err := s.live.Query([]byte(sql), false)
	if err != nil {
		return err
	}
	for _, notice := range step.Notices {
		s.notice(notice)
	}
	if s.target.dryRun == nil || !step.Skipped {
		err = s.target.change(append(step.Before, step.SQL.String())...)
	}
	if failure := step.Done(err); failure != nil && err == nil {
		return &unrecordedError{failure}
	}
	return err
}

package rewrite

import (
	"fmt"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Target is a conversation's own connection to the server, on which a Session
// looks things up and runs any extra statements with the client's grants.
type Target interface {
	// Query runs one statement. NULL comes back as an empty string. A refusal by
	// the server is a *mysql.MyError; any other error means the connection is lost.
	Query(sql string) ([][]string, error)
	// InTransaction reports whether a transaction is open.
	InTransaction() bool
}

// Session rewrites the statements of one conversation, in order. Its errors
// are refusals, which wrap a [routing.Cause]; a *mysql.MyError, which is meant
// for the client as it is; or the Target's. It is not safe for concurrent use.
type Session struct {
	rewriter *Rewriter
	server   Target // nil offline

	context
	realSchema    string // the default schema on the target
	keyPrefix     []byte // what a plan depends on besides the shape
	loginSchema   string // waits for LoggedIn
	encodedSchema []byte
	schemaMoved   bool // new rules may give the default schema another home

	resultsCharset  *lex.Charset
	modeKnown       bool // dialect is what the target has now
	serverKnown     bool // the target has answered a look-up
	gtidMayBeSet    bool
	pausesAtCommits bool

	temporary temporaries
	named     map[string]*Prepared  // by SQL-level PREPARE
	functions map[routing.Name]bool // see listFunctions

	arguments   arguments
	lastNamed   *routes // of the last statement with names, which its warnings may quote
	columnNames []byte  // holds what RestoreColumn returns

	shape lex.Shape
	step  Step
}

// context is what gives a statement its meaning on the source.
type context struct {
	schema  string
	dialect lex.Dialect
}

// NewSession starts a conversation with a server of the given version, as its
// greeting spells it; "" stands for MySQL 8.4. With a nil target the Session
// works offline: it looks nothing up, and hands extra statements to its caller.
func (r *Rewriter) NewSession(serverVersion string, target Target) *Session {
	s := &Session{rewriter: r, server: target, resultsCharset: lex.UTF8, modeKnown: target == nil}
	s.dialect = lex.ForServer(serverVersion)
	s.setSchema("", "")
	return s
}

// SetRewriter switches to other rules. Call it between transactions.
func (s *Session) SetRewriter(r *Rewriter) {
	s.rewriter = r
	s.schemaMoved = s.schema != ""
}

// Schema returns the source default schema, in the client's charset. The caller must not change it.
func (s *Session) Schema() []byte { return s.encodedSchema }

// TargetSchema returns the default schema that rewritten statements must run under.
func (s *Session) TargetSchema() string { return s.realSchema }

// Login takes the schema and collation of a handshake or COM_CHANGE_USER, and
// returns the schema to send in its place, which may be none.
func (s *Session) Login(schema []byte, collation uint16) ([]byte, error) {
	s.dialect.Charset, s.modeKnown, s.loginSchema = lex.CharsetOfCollation(collation), false, ""
	s.resultsCharset = s.dialect.Charset
	if len(schema) == 0 {
		return nil, nil
	}
	source, err := s.decode(schema)
	if err != nil {
		return nil, err
	}
	candidates, err := s.defaultCandidates(source)
	if err != nil {
		return nil, err
	}
	s.loginSchema = source
	if len(candidates) > 1 { // only the target can tell, once the client is in
		return nil, nil
	}
	return s.encode(candidates[0])
}

// LoggedIn must be called after the target has accepted a login and before the
// client learns that. An error is the client's answer instead.
func (s *Session) LoggedIn() error {
	s.Reset()
	s.setSchema("", "")
	if err := s.learnMode(); err != nil || s.loginSchema == "" {
		return err
	}
	source := s.fold(routing.Name{Schema: s.loginSchema}).Schema
	candidates, err := s.defaultCandidates(source)
	if err != nil {
		return err
	}
	if len(candidates) == 1 {
		s.setSchema(source, candidates[0])
		return s.primeFunctions()
	}
	return s.enter(source)
}

// Reset forgets what COM_RESET_CONNECTION makes the target forget.
func (s *Session) Reset() {
	s.temporary, s.named, s.functions = temporaries{}, nil, nil
	s.modeKnown, s.gtidMayBeSet = s.offline(), false
}

// Context describes the connection on which a logged statement ran.
type Context struct {
	Schema    string
	SQLMode   uint64 // as in a binlog event
	Collation uint16 // of character_set_client; 0 stands for UTF-8
	FoldCase  bool   // the server's lower_case_table_names is not 0
	// SQLModeNames is the mode as @@sql_mode spells it. If it is set, SQLMode is not read.
	SQLModeNames string
}

// Assume sets the context of an offline Session's next statements.
func (s *Session) Assume(c Context) {
	s.dialect.SetModeBits(c.SQLMode)
	if c.SQLModeNames != "" {
		s.dialect.SetMode(c.SQLModeNames)
	}
	s.dialect.Charset = lex.CharsetOfCollation(c.Collation)
	s.dialect.FoldCase = c.FoldCase
	source := s.fold(routing.Name{Schema: c.Schema}).Schema
	home, err := s.defaultFor(source)
	if err != nil { // it has no valid target, and neither has any bare name in it
		home = ""
	}
	s.setSchema(source, home)
}

func (s *Session) setSchema(source, target string) {
	s.schema, s.realSchema = source, target
	s.contextChanged()
}

func (s *Session) contextChanged() {
	d := &s.dialect
	s.keyPrefix = fmt.Appendf(s.keyPrefix[:0], "%d %d %d %t %s %q %q",
		d.Flavor, d.Version, d.Mode, d.FoldCase, d.Charset.Name, s.schema, s.realSchema)
	s.encodedSchema, _ = d.Charset.Encode(s.schema)
}

// offline reports whether there is no target to ask.
func (s *Session) offline() bool { return s.server == nil }

func (s *Session) router() *routing.Router {
	if s.dialect.FoldCase {
		return s.rewriter.folded
	}
	return s.rewriter.router
}

// fold returns a name as the target compares it.
func (s *Session) fold(name routing.Name) routing.Name {
	if s.dialect.FoldCase {
		return name.Fold()
	}
	return name
}

func (s *Session) decode(text []byte) (string, error) {
	decoded, ok := s.dialect.Charset.Decode(text)
	if !ok {
		return "", fmt.Errorf("%w: a name cannot be converted from charset %s; connect with utf8mb4",
			routing.ErrTableRoutingFailed, s.dialect.Charset.Name)
	}
	return decoded, nil
}

func (s *Session) encode(text string) ([]byte, error) {
	encoded, ok := s.dialect.Charset.Encode(text)
	if !ok {
		return nil, fmt.Errorf("%w: a routed name cannot be written in charset %s; connect with utf8mb4",
			routing.ErrTableRoutingFailed, s.dialect.Charset.Name)
	}
	return encoded, nil
}

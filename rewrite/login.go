package rewrite

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// loginSchema is the default schema that a login names, and the one that the target got instead. Either may be "".
type loginSchema struct{ source, target string }

// Login takes the schema and collation of a handshake or COM_CHANGE_USER, and
// returns the schema to send in its place, which may be none.
func (s *Session) Login(schema []byte, collation uint16) ([]byte, error) {
	s.conn.Dialect.Charset, s.conn.ModeKnown, s.login = lex.CharsetOfCollation(collation), false, loginSchema{}
	s.conn.ResultsCharset = s.conn.Dialect.Charset
	if len(schema) == 0 {
		return nil, nil
	}
	source, err := s.conn.Decode(schema)
	if err != nil {
		return nil, err
	}
	candidates, err := s.conn.Rules().DefaultCandidates(source)
	if err != nil {
		return nil, err
	}
	s.login.source = source
	if len(candidates) > 1 { // only the target can tell, once the client is in
		return nil, nil
	}
	s.login.target = candidates[0]
	return s.conn.Encode(s.login.target)
}

// TryLoggedIn reports whether the client may learn of an accepted login before [Session.LoggedIn] has run,
// because no look-up can change its default schema. If so, [Session.Schema] returns that schema already.
func (s *Session) TryLoggedIn() bool {
	if s.login.source != "" && !s.loginHoldsIfFolded() {
		return false
	}
	s.conn.SetSchema(s.login.source, s.login.target)
	return true
}

// loginHoldsIfFolded reports whether the login's schemas are also right for a target that folds names.
func (s *Session) loginHoldsIfFolded() bool {
	source := s.login.source
	candidates, err := s.rewriter.folded.DefaultCandidates(source)
	return err == nil && source == strings.ToLower(source) && slices.Equal(candidates, []string{s.login.target})
}

// LoggedIn must be called after the target has accepted a login and, unless [Session.TryLoggedIn] allows
// otherwise, before the client learns that. An error is the client's answer instead.
func (s *Session) LoggedIn() error {
	s.Reset()
	if err := s.server.LearnMode(); err != nil {
		return err
	}
	folded := func(schema string) string { return s.conn.Fold(routing.Name{Schema: schema}).Schema }
	s.conn.SetSchema("", folded(s.login.target))
	if s.login.source == "" {
		return nil
	}
	return s.enter(folded(s.login.source))
}

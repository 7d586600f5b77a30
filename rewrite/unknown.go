package rewrite

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// mayBeCompound holds the verbs of statements that can have semicolons inside.
var mayBeCompound = lex.NewWords("ALTER BEGIN BLOCK CREATE DECLARE")

// planUnknown deals with a statement that the finder could not read. If no word
// in it could be a routed name, it goes as it is, and alone, for the target's own answer.
func (s *Session) planUnknown(sql []byte, partial *find.Statement, reason error) (*plan, error) {
	unchanged := &plan{found: &find.Statement{NeedsMode: true, ChangesMode: true, ServerWide: true}, kind: "other", profile: unreadable}
	if mayBeCompound[partial.Verb] {
		// Its end is not known, so try the whole packet first.
		if s.shape.Scan(s.keyPrefix, sql, &s.dialect, math.MaxInt); s.suspect() == "" {
			return unchanged, nil
		}
	}
	s.shape.Scan(s.keyPrefix, sql, &s.dialect, 0)
	if word := s.suspect(); word != "" {
		return nil, fmt.Errorf("%w: the statement cannot be read (%w), and %.64q in it may be a routed name; "+
			"correct its syntax, or run it directly on the target", ErrStatementNotUnderstood, reason, word)
	}
	return unchanged, nil
}

var (
	precedesSchema = lex.NewWords("DATABASE EXISTS FROM IN ON SCHEMA USE")
	changesContext = lex.NewWords("BINLOG EXECUTE PREPARE USE")
)

// suspect returns a word in s.shape that could be a routed name, wherever it stands.
func (s *Session) suspect() string {
	if s.rewriter.changesNothing() {
		return ""
	}
	lexer := lex.NewLexer(s.shape.Text(), &s.dialect)
	knowsReserved := s.dialect.Flavor == lex.MySQL || s.dialect.Flavor == lex.MariaDB // the lists were tried only on these
	var previous, qualifier lex.Token
	for token := lexer.At(0); token.Kind != lex.EOF; previous, token = token, lexer.At(token.End) {
		if changesContext[token.Text] && (previous.Text == ";" || token.Text == "EXECUTE") {
			return token.Text
		}
		if token.Text == "." {
			qualifier = previous
		}
		isVerb := token.Kind == lex.Word && (previous.Kind == lex.EOF || previous.Text == ";")
		if !token.IsName() || isVerb || previous.Text != "." && knowsReserved && s.dialect.Reserved(token) {
			continue
		}
		word, ok := lexer.Name(token)
		// A dot proves nothing: TRUNCATE .t names a bare table, and so does TYPE OF t.a.
		bare := routing.Name{Table: word}
		qualified := bare
		if previous.Text == "." && qualifier.IsName() {
			qualified.Schema, _ = lexer.Name(qualifier)
		}
		next := lexer.At(token.End)
		standsAlone := next.Text != "." || lexer.At(next.End).Text == "*"
		if !ok || s.matters(bare) || s.matters(qualified) || precedesSchema[previous.Text] && standsAlone && s.schemaMatters(word) {
			return cmp.Or(word, "a name")
		}
	}
	return ""
}

// matters reports whether it would be wrong to pass on a name, which may be bare, as it is.
func (s *Session) matters(name routing.Name) bool {
	if name.Schema == "" {
		if s.schema != s.realSchema {
			return true
		}
		name.Schema = s.schema
	}
	if name.Schema == "" {
		return false
	}
	router := s.router()
	name = s.fold(name)
	_, rule, err := router.Route(name)
	_, conflict := s.rewriter.ledger.Check(routing.KindTable, name, name)
	events := []routing.Event{
		routing.EventInsert, routing.EventUpdate, routing.EventDelete,
		routing.EventAlterTable, routing.EventDropTable, routing.EventTruncateTable,
	}
	return rule != 0 || err != nil || conflict != nil ||
		slices.ContainsFunc(events, func(e routing.Event) bool { return router.Ignores(name, e) })
}

func (s *Session) schemaMatters(schema string) bool {
	route, err := s.router().Schema(schema)
	return err != nil || route.Home != "" || s.othersUse(schema, schema)
}

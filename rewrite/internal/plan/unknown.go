package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// mayBeCompound holds the verbs of statements that can have semicolons inside.
var mayBeCompound = lex.NewWords("ALTER BEGIN BLOCK CREATE DECLARE")

// planUnknown deals with a statement that the finder could not read. If no word
// in it could be a routed name, it goes as it is, and alone, for the target's own answer.
func (p *Planner) planUnknown(st *Statement, partial *find.Statement, reason error) error {
	found := &find.Statement{NeedsMode: true, ChangesMode: true, ServerWide: true}
	unchanged := &Plan{Found: found, Kind: "other", Profile: unreadable}
	if mayBeCompound[partial.Verb] {
		// Its end is not known, so try the whole packet first.
		st.scan(math.MaxInt)
		if p.suspect(st) == "" {
			st.Plan = unchanged
			return nil
		}
	}
	st.scan(0)
	if word := p.suspect(st); word != "" {
		return fmt.Errorf("%w: the statement cannot be read (%w), and %.64q in it may be a routed name; "+
			"correct its syntax, or run it directly on the target", refusal.ErrStatementNotUnderstood, reason, word)
	}
	st.Plan = unchanged
	return nil
}

var (
	precedesSchema = lex.NewWords("DATABASE EXISTS FROM IN ON SCHEMA USE")
	changesContext = lex.NewWords("BINLOG EXECUTE PREPARE USE")
)

// suspect returns a word in the statement that could be a routed name, wherever it stands.
func (p *Planner) suspect(st *Statement) string {
	if p.conn.Rules().ChangesNothing() {
		return ""
	}
	lexer := lex.NewLexer(st.Shape.Text(), &p.conn.Dialect)
	// The lists were tried only on these.
	knowsReserved := p.conn.Dialect.Flavor == lex.MySQL || p.conn.Dialect.Flavor == lex.MariaDB
	var previous, qualifier lex.Token
	for token := lexer.At(0); token.Kind != lex.EOF; previous, token = token, lexer.At(token.End) {
		if changesContext[token.Text] && (previous.Text == ";" || token.Text == "EXECUTE") {
			return token.Text
		}
		if token.Text == "." {
			qualifier = previous
		}
		isVerb := token.Kind == lex.Word && (previous.Kind == lex.EOF || previous.Text == ";")
		if !token.IsName() || isVerb || previous.Text != "." && knowsReserved && p.conn.Dialect.Reserved(token) {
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
		if !ok || p.matters(bare) || p.matters(qualified) ||
			precedesSchema[previous.Text] && standsAlone && p.schemaMatters(word) {
			return cmp.Or(word, "a name")
		}
	}
	return ""
}

// matters reports whether it would be wrong to pass on a name, which may be bare, as it is.
func (p *Planner) matters(name routing.Name) bool {
	if name.Schema == "" {
		if p.conn.Schema != p.conn.TargetSchema {
			return true
		}
		name.Schema = p.conn.Schema
	}
	if name.Schema == "" {
		return false
	}
	router := p.conn.Router()
	name = p.conn.Fold(name)
	_, rule, err := router.Route(name)
	_, conflict := p.conn.Rules().Owners.Check(routing.KindTable, name, name)
	events := []routing.Event{
		routing.EventInsert, routing.EventUpdate, routing.EventDelete,
		routing.EventAlterTable, routing.EventDropTable, routing.EventTruncateTable,
	}
	return rule != 0 || err != nil || conflict != nil ||
		slices.ContainsFunc(events, func(e routing.Event) bool { return router.Ignores(name, e) })
}

func (p *Planner) schemaMatters(schema string) bool {
	route, err := p.conn.Router().Schema(schema)
	return err != nil || route.Home != "" || p.conn.Rules().OthersUse(schema, schema)
}

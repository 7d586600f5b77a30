package rewrite

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// maxProfileShape bounds the text of a shape in a profile.
const maxProfileShape = 400

var (
	unreadable = &profile.Statement{Shape: "(not understood)", Traits: profile.ServerWide | profile.MayCommit}

	committingVerbs = lex.NewWords("ANALYZE BEGIN CACHE CHECK FLUSH LOCK OPTIMIZE REPAIR START UNLOCK")
	functionTraits  = map[string]profile.Trait{
		"GET_LOCK": profile.UserLocks, "RELEASE_LOCK": profile.UserLocks, "RELEASE_ALL_LOCKS": profile.UserLocks,
		"SLEEP": profile.Waits, "MASTER_POS_WAIT": profile.Waits, "SOURCE_POS_WAIT": profile.Waits,
		"MASTER_GTID_WAIT": profile.Waits, "WAIT_FOR_EXECUTED_GTID_SET": profile.Waits,
		"ROW_COUNT": profile.LooksBack, "FOUND_ROWS": profile.LooksBack,
	}
)

// sent is a statement of a step, and its length in the client's text.
type sent struct {
	plan   *plan
	length int
}

// Pieces serves the proxy's mirror. It appends the step's statements to list, cut from sql, the text that
// the step was made from, or nil. For EXECUTE, the profile is that of the prepared statement.
func (st *Step) Pieces(list []profile.Piece, sql []byte) []profile.Piece {
	statements := st.sent
	if len(statements) > 1 && statements[0].plan.found.Kind != find.Plain {
		statements = statements[len(statements)-1:]
	}
	sql = sql[:len(sql)-len(st.Rest)]
	for i, statement := range statements {
		text := sql
		if i < len(statements)-1 {
			text, sql = sql[:statement.length], sql[statement.length+1:]
		}
		list = append(list, profile.Piece{Statement: statement.plan.profile, Text: text})
	}
	return list
}

// PauseAtCommits serves the proxy's mirror, which must learn of a commit before the target does.
// While it is on, a statement that may commit starts a step of its own.
func (s *Session) PauseAtCommits(on bool) { s.pausesAtCommits = on }

func (s *Session) pausesBefore(p *plan) bool {
	return s.pausesAtCommits && p.profile.Has(profile.Ends|profile.MayCommit)
}

// askGuard shows the guard, if there is one, where a statement is about to go.
func (s *Session) askGuard(p *plan, r *routes) error {
	if s.rewriter.guard == nil {
		return nil
	}
	var uses []profile.Use
	for _, b := range r.bindings {
		use := profile.Use{Kind: b.Kind, Source: b.Name, Target: b.target, Access: accessOf(b.Role), Deferred: b.Deferred}
		uses = append(uses, use)
		if !b.IsSchema() || use.Access != profile.Write {
			continue
		}
		route, err := s.router().Schema(b.Name.Schema)
		if err != nil {
			return err
		}
		for _, use.Target.Schema = range s.targetsOf(b.Name.Schema, route) {
			uses = append(uses, use)
		}
	}
	return s.rewriter.guard(p.profile, uses)
}

func accessOf(role find.Role) profile.Access {
	switch role {
	case find.Read:
		return profile.Read
	case find.Mention:
		return profile.Mention
	default:
		return profile.Write
	}
}

// profileOf describes the statement in s.shape.
func (s *Session) profileOf(found *find.Statement) *profile.Statement {
	lexer := lex.NewLexer(s.shape.Text(), &s.dialect)
	described := &profile.Statement{Verb: strings.Clone(found.Verb), Shape: s.printShape(lexer), Traits: traitsOf(found)}
	var previous lex.Token
	for token := lexer.At(0); token.Kind != lex.EOF; previous, token = token, lexer.At(token.End) {
		described.Traits |= wordTraits(lexer, found.Verb, previous, token)
		if found.Verb == "ROLLBACK" && token.Text == "TO" {
			described.Traits &^= profile.Ends
		}
	}
	for _, o := range found.Objects {
		if o.Kind != routing.KindTable || o.Deferred || o.Role == find.Lock || accessOf(o.Role) != profile.Write {
			continue
		}
		described.Writes = append(described.Writes, o.Name)
		if found.Verb == "INSERT" || found.Verb == "REPLACE" {
			described.Columns = insertedColumns(lexer, o.NameSpan.End)
		}
	}
	return described
}

func traitsOf(found *find.Statement) (traits profile.Trait) {
	if slices.Contains([]find.Kind{find.Definition, find.CreateSchema, find.AlterSchema, find.DropSchema}, found.Kind) {
		traits |= profile.Defines
	}
	if traits != 0 && (len(found.Objects) == 0 || !found.Objects[0].Temporary) {
		traits |= profile.MayCommit
	}
	if found.Verb == "COMMIT" || found.Verb == "ROLLBACK" {
		traits |= profile.Ends
	}
	if committingVerbs[found.Verb] {
		traits |= profile.MayCommit
	}
	if found.ServerWide {
		traits |= profile.ServerWide
	}
	if found.ServerWide && found.Verb != "SELECT" && found.Verb != "BLOCK" {
		traits |= profile.MayCommit
	}
	if found.DynamicSQL || found.HidesNames || found.Kind == find.Binlog {
		traits |= profile.Opaque
	}
	if found.LocksRows {
		traits |= profile.LocksRows
	}
	if found.Verb == "GET" {
		traits |= profile.LooksBack
	}
	return traits
}

// wordTraits returns what a token says of its statement.
func wordTraits(lexer *lex.Lexer, verb string, previous, token lex.Token) (traits profile.Trait) {
	word := strings.Trim(lexer.Upper(token.Span), "`")
	switch {
	case token.Text == "(":
		return functionTraits[strings.Trim(lexer.Upper(previous.Span), "`")]
	case previous.Text == "XA" && word == "RECOVER",
		previous.Text == "SET" && (verb == "SET" && word == "ROLE" || word == "RESOURCE" && lexer.At(token.End).Text == "GROUP"):
		return profile.ServerWide
	case previous.Text == "XA" && verb == "XA" && word != "START" && word != "BEGIN" && word != "END":
		return profile.Ends
	case token.Kind == lex.Variable:
		traits = profile.Variables
	}
	isUserVariable := token.Kind == lex.Variable && !strings.HasPrefix(word, "@@")
	if next := lexer.At(token.End).Text; verb != "SET" || isUserVariable || next != "=" && next != ":" {
		return traits
	}
	switch setting := word[strings.LastIndexAny(word, "@.`")+1:]; {
	case setting == "AUTOCOMMIT":
		traits |= profile.MayCommit
	case setting == "TIMESTAMP":
		traits |= profile.SetsClock
	case strings.HasPrefix(setting, "GTID_"):
		traits |= profile.SetsGTID
	}
	return traits
}

// insertedColumns reads the names that follow an INSERT's table. After SET it takes every name, which may be too many.
func insertedColumns(lexer *lex.Lexer, from int) []string {
	token := lexer.At(from)
	if token.Text != "(" && token.Text != "SET" {
		return nil
	}
	isList, columns := token.Text == "(", []string{}
	for token = lexer.At(token.End); token.Kind != lex.EOF; token = lexer.At(token.End) {
		switch {
		case isList && (token.Text == "SELECT" || token.Text == "TABLE"):
			return nil
		case isList && token.Text == ")":
			return columns
		case token.IsName():
			name, _ := lexer.Name(token)
			columns = append(columns, strings.ToLower(name))
		}
	}
	return columns
}

func (s *Session) printShape(lexer *lex.Lexer) string {
	var text []byte
	end := 0
	for token := lexer.At(0); token.Kind != lex.EOF && token.Text != ";" && len(text) < maxProfileShape; token = lexer.At(token.End) {
		if token.Kind == lex.Hint {
			continue
		}
		if token.Start > end && len(text) > 0 {
			text = append(text, ' ')
		}
		if end = token.End; token.Kind == lex.String || token.Kind == lex.Number || token.Kind == lex.List {
			text = append(text, '?')
		} else {
			text = append(text, s.shape.Text()[token.Start:min(token.End, token.Start+maxProfileShape)]...)
		}
	}
	if decoded, ok := s.dialect.Charset.Decode(text); ok {
		return strings.ToValidUTF8(decoded, "?")
	}
	return strings.ToValidUTF8(string(text), "?")
}

package plan

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/placement"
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

// profileOf describes the statement.
func (st *Statement) profileOf(found *find.Statement) *profile.Statement {
	lexer := lex.NewLexer(st.Shape.Text(), &st.conn.Dialect)
	described := &profile.Statement{
		Verb: strings.Clone(found.Verb), Shape: st.printShape(lexer), Traits: traitsOf(found),
	}
	var previous lex.Token
	for token := lexer.At(0); token.Kind != lex.EOF; previous, token = token, lexer.At(token.End) {
		described.Traits |= wordTraits(lexer, found.Verb, previous, token) | resultTraits(lexer, token)
		if found.Verb == "ROLLBACK" && token.Text == "TO" {
			described.Traits &^= profile.Ends
		}
	}
	described.Uses = usesOf(found)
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
		previous.Text == "SET" && verb == "SET" && word == "ROLE",
		previous.Text == "SET" && word == "RESOURCE" && lexer.At(token.End).Text == "GROUP":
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

func (st *Statement) printShape(lexer *lex.Lexer) string {
	var text []byte
	end := 0
	for token := lexer.At(0); token.Kind != lex.EOF && token.Text != ";"; token = lexer.At(token.End) {
		if len(text) >= maxProfileShape {
			break
		}
		if token.Kind == lex.Hint {
			continue
		}
		if token.Start > end && len(text) > 0 {
			text = append(text, ' ')
		}
		end = token.End
		if token.Kind == lex.String || token.Kind == lex.Number || token.Kind == lex.List {
			text = append(text, '?')
		} else {
			text = append(text, st.Shape.Text()[token.Start:min(token.End, token.Start+maxProfileShape)]...)
		}
	}
	if decoded, ok := st.conn.Dialect.Charset.Decode(text); ok {
		return strings.ToValidUTF8(decoded, "?")
	}
	return strings.ToValidUTF8(string(text), "?")
}

// Uses lists the objects that the statement names, with their targets.
// DDL on a schema is listed once more for each schema that holds its tables.
func (st *Statement) Uses() ([]profile.Use, error) {
	var uses []profile.Use
	for _, b := range st.Routes.Bindings {
		use := profile.Use{
			Kind: b.Kind, Source: b.Name, Target: b.Target, Access: accessOf(b.Role), Deferred: b.Deferred,
		}
		uses = append(uses, use)
		if !b.IsSchema() || use.Access != profile.Write {
			continue
		}
		route, err := st.conn.Router().Schema(b.Name.Schema)
		if err != nil {
			return nil, err
		}
		for _, target := range placement.Targets(b.Name.Schema, route) {
			use.Target.Schema = target
			uses = append(uses, use)
		}
	}
	return uses, nil
}

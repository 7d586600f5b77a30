package record

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
)

// maxVariables bounds the names that a conversation remembers. Past it, every variable is unsure.
const maxVariables = 1000

// variableQuestion asks for a variable's type and its value. No function names the type. But the two forms of HEX
// agree only for a string, and only a floating-point number drops the 0 of 0.10.
const variableQuestion = "CAST(CONCAT_WS(' ', CHARSET(%[1]s), COLLATION(%[1]s), CASE WHEN %[1]s IS NULL THEN 'null' " +
	"WHEN HEX(%[1]s) = HEX(CAST(%[1]s AS BINARY)) THEN 'string' " +
	"WHEN LENGTH(%[1]s * 0 + 0.10) = 3 THEN 'float' ELSE 'exact' END) AS BINARY), CAST(%[1]s AS BINARY)"

var (
	// A match may also lie in a string. Asking for a variable that does not exist does no harm.
	variableName = regexp.MustCompile("@@?(?:[\\w$.]+|`[\\w$. -]+`|'[\\w$. -]+')")
	assignment   = regexp.MustCompile(`(?i):=|\bINTO\s*@`)
	numberText   = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]?\d+)?$`)
	wordText     = regexp.MustCompile(`^[\w,:+/-]*$`)
)

// variables follows which of a client's user variables a replay may have another value for: those that come
// from a function, a query or a statement that is left out. Before a write uses one, the target is asked for it.
type variables struct {
	ask    func(sql string) ([][]string, error)
	unsure map[string]bool
	late   bool // a variable that is not in unsure may have been set unseen
}

func (v *variables) reset() { v.unsure, v.late = nil, false }

func (v *variables) isUnsure(name string) bool {
	unsure, known := v.unsure[name]
	return unsure || !known && v.late
}

func (v *variables) set(name string, unsure bool) {
	if len(v.unsure) >= maxVariables {
		v.unsure, v.late = nil, true
	}
	if v.unsure == nil {
		v.unsure = map[string]bool{}
	}
	v.unsure[name] = unsure
}

// namesIn returns the user variables of a statement, in lower case and without quotes.
func namesIn(piece profile.Piece) []string {
	text := piece.Text
	switch {
	case piece.Has(profile.Defines):
		return nil
	case text == nil && piece.Has(profile.Variables): // an execution of a prepared statement
		text = []byte(piece.Shape)
	case !piece.Has(profile.Variables) && !isExecute(text):
		return nil
	}
	var names []string
	for _, match := range variableName.FindAll(text, maxVariables) {
		if match[1] != '@' {
			names = append(names, strings.ToLower(strings.Trim(string(match[1:]), "`'")))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isExecute finds EXECUTE … USING, whose profile is that of the prepared statement.
func isExecute(text []byte) bool {
	const verb = "EXECUTE"
	text = bytes.TrimSpace(text)
	return len(text) > len(verb) && bytes.EqualFold(text[:len(verb)], []byte(verb))
}

// follow takes a statement that is about to run, and reports whether it names a variable that is unsure.
func (v *variables) follow(piece profile.Piece) bool {
	names := namesIn(piece)
	if len(names) == 0 {
		return false
	}
	uses := slices.ContainsFunc(names, v.isUnsure)
	var assigns bool
	switch piece.Verb {
	case "SET":
		assigns = uses || strings.Contains(piece.Shape, "(") || strings.Contains(piece.Shape, "@@") ||
			piece.Has(profile.ServerWide|profile.ReadsClock)
	case "SELECT", "DO":
		assigns = assignment.Match(piece.Text) || assignment.MatchString(piece.Shape)
	default:
		assigns = !ChangesRows(piece.Statement) || strings.Contains(piece.Shape, ":=")
	}
	if assigns {
		for _, name := range names {
			v.set(name, true)
		}
	}
	return uses
}

// before returns the assignments that give a write the values that it is about to find on the target.
func (v *variables) before(piece profile.Piece) (settings []string) {
	if v.unsure == nil && !v.late || !MayWrite(piece.Statement) || piece.Has(profile.LooksBack) {
		return nil
	}
	names := slices.DeleteFunc(namesIn(piece), func(name string) bool { return !v.isUnsure(name) })
	if len(names) == 0 {
		return nil
	}
	var questions []string
	for _, name := range names {
		questions = append(questions, fmt.Sprintf(variableQuestion, "@`"+name+"`"))
	}
	rows, err := v.ask("SELECT " + strings.Join(questions, ", ") + " LIMIT 1")
	if err != nil || len(rows) != 1 || len(rows[0]) != 2*len(names) {
		return nil
	}
	for i, name := range names {
		if value, ok := literal(strings.Fields(rows[0][2*i]), rows[0][2*i+1]); ok {
			settings = append(settings, "@`"+name+"` = "+value)
			v.set(name, false)
		}
	}
	return settings
}

// literal writes a value, given its character set, its collation and its type.
func literal(kind []string, value string) (sql string, ok bool) {
	switch {
	case len(kind) != 3:
		return "", false
	case kind[2] == "null":
		return "NULL", true
	case kind[2] == "float" && !strings.Contains(value, "e"):
		return value + "e0", numberText.MatchString(value)
	case kind[2] != "string":
		return value, numberText.MatchString(value)
	case kind[0] == "binary":
		return fmt.Sprintf("_binary X'%x'", value), true
	}
	return fmt.Sprintf("_%s X'%x' COLLATE %s", kind[0], value, kind[1]), wordText.MatchString(kind[0] + kind[1])
}

// askSettings returns the assignments that hand on the usual settings of a session that began unseen.
// Those that follow the server's own defaults are left to the shadow's.
func askSettings(ask func(string) ([][]string, error)) (settings []string) {
	names := []string{
		"character_set_client", "character_set_results", "collation_connection",
		"sql_mode", "time_zone", "autocommit", "foreign_key_checks", "unique_checks",
	}
	const alwaysSet = 3 // the login may have set these
	var questions []string
	for _, name := range names {
		questions = append(questions,
			fmt.Sprintf("CAST(IFNULL(@@session.%[1]s, 'NULL') AS BINARY), @@session.%[1]s <=> @@global.%[1]s", name))
	}
	rows, err := ask("SELECT " + strings.Join(questions, ", ") + " LIMIT 1")
	if err != nil || len(rows) != 1 || len(rows[0]) != 2*len(names) {
		return nil
	}
	for i, name := range names {
		value, isDefault := rows[0][2*i], rows[0][2*i+1] == "1"
		switch {
		case isDefault && i >= alwaysSet, !wordText.MatchString(value):
		case value == "NULL", numberText.MatchString(value):
			settings = append(settings, name+" = "+value)
		default:
			settings = append(settings, name+" = '"+value+"'")
		}
	}
	return settings
}

// ownSet returns a request that makes an assignment.
func ownSet(assignment string) *Request {
	name, _, _ := strings.Cut(assignment, " = ")
	return &Request{
		Statement: &profile.Statement{Verb: "SET", Shape: "SET " + name + " = ?"},
		Command:   append(wire.QueryPrefix(0), "SET "+assignment...), Flags: Own, Sent: Now(),
	}
}

package find

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// Condition is the tokens of a WHERE or ON clause.
type Condition []lex.Token

// Value is something that a condition compares a column with.
type Value struct {
	// Token is a string, a list of literals, a ? or the word DATABASE.
	lex.Token
	// Like is set for a pattern.
	Like bool
}

// Search finds what conditions demand of a column. It understands only the
// plainest forms, and whatever else it meets allows any value.
type Search struct {
	Lexer      *lex.Lexer
	Conditions []Condition
	// HasSchema says that DATABASE() is not NULL.
	HasSchema bool
}

// columnName is a column as a condition writes it. Its name is in upper case.
type columnName struct{ table, name string }

// wanted is the column that is being searched for.
type wanted struct {
	columnName
	// indirect is set for a column that the first one must equal. Its table may be any, so a bare name is not it.
	indirect bool
}

// Values returns values of which a table's column must match one, or nil if it may have any.
func (s Search) Values(table, column string) []Value {
	return s.all(s.Conditions, wanted{columnName: columnName{table, strings.ToUpper(column)}})
}

// all takes the narrowest demand of conditions that must all hold.
func (s Search) all(conditions []Condition, w wanted) (best []Value) {
	for _, c := range conditions {
		if values := s.condition(c, w); len(values) > 0 && (best == nil || best[0].Like && !values[0].Like) {
			best = values
		}
	}
	return best
}

func (s Search) condition(c Condition, w wanted) []Value {
	// These bind more loosely than AND, or hold an AND or OR of their own.
	if endOf(c, isAny("XOR", "|", ":", "CASE")) < len(c) {
		return nil
	}
	if choices := c.split("OR"); len(choices) > 1 {
		return s.either(choices, w)
	}
	if parts := c.split("AND"); len(parts) > 1 {
		return s.all(parts, w)
	}
	if inner, ok := c.inParentheses(); ok && textAt(inner, 0) != "SELECT" && textAt(inner, 0) != "WITH" {
		return s.condition(inner, w)
	}
	return s.comparison(c, w)
}

func (s Search) either(choices []Condition, w wanted) (union []Value) {
	for _, c := range choices {
		if s.HasSchema && c.is("ISNULL", "(", "DATABASE", "(", ")", ")") { // as Connector/J writes
			continue
		}
		values := s.condition(c, w)
		if values == nil {
			return nil
		}
		union = append(union, values...)
	}
	return union
}

func (s Search) comparison(c Condition, w wanted) []Value {
	at := endOf(c, isAny("=", "LIKE", "IN"))
	if at == len(c) || c[at].Text == ")" {
		return nil
	}
	left, operator, right := c[:at], c[at].Text, c[at+1:]
	if operator == "=" && s.isWanted(right, w) {
		left, right = right, left
	}
	if !s.isWanted(left, w) {
		return nil
	}
	if other, ok := s.column(right); ok && operator == "=" && other.table != "" && !w.indirect {
		return s.all(s.Conditions, wanted{other, true})
	}
	return right.values(operator == "LIKE")
}

func (s Search) isWanted(c Condition, w wanted) bool {
	column, ok := s.column(c)
	return ok && column.name == w.name && (column.table == w.table || column.table == "" && !w.indirect)
}

func (s Search) column(c Condition) (column columnName, ok bool) {
	switch {
	case len(c) == 3 && c[0].IsName() && c[1].Text == "." && c[2].IsName():
		column.table, _ = s.Lexer.Name(c[0])
	case len(c) != 1 || !c[0].IsName():
		return column, false
	}
	name, ok := s.Lexer.Name(c[len(c)-1])
	return columnName{column.table, strings.ToUpper(name)}, ok
}

// values reads one value, or several in parentheses.
func (c Condition) values(like bool) (values []Value) {
	items := []Condition{c}
	if inner, ok := c.inParentheses(); ok {
		items = inner.split(",")
	}
	for _, item := range items {
		isLiteral := len(item) == 1 && (item[0].Kind == lex.String || item[0].Kind == lex.List || item[0].Text == "?")
		if !isLiteral && !item.is("DATABASE", "(", ")") && !item.is("SCHEMA", "(", ")") {
			return nil
		}
		values = append(values, Value{item[0], like})
	}
	return values
}

func (c Condition) is(words ...string) bool {
	return slices.EqualFunc(c, words, func(t lex.Token, word string) bool { return t.Text == word })
}

func (c Condition) inParentheses() (Condition, bool) {
	if textAt(c, 0) != "(" || endOf(c[1:], isAny(")")) != len(c)-2 {
		return nil, false
	}
	return c[1 : len(c)-1], true
}

// split cuts a condition at a word outside parentheses. The AND of a BETWEEN is not one.
func (c Condition) split(separator string) (parts []Condition) {
	for {
		betweens := 0
		at := endOf(c, func(token lex.Token) bool {
			switch word := token.Text; {
			case word == "BETWEEN":
				betweens++
			case word == "AND" && betweens > 0:
				betweens--
			default:
				return word == separator
			}
			return false
		})
		if textAt(c, at) != separator {
			return append(parts, c)
		}
		parts, c = append(parts, c[:at]), c[at+1:]
	}
}

// Equality is a comparison by = that must hold for the conditions to.
type Equality struct {
	// Whole is the comparison, and the others are its sides.
	Whole, Column, Value Condition
	// Joins is set if the value is another table's column.
	Joins bool
}

// Equalities returns the comparisons of a table's column by =. It also counts all mentions of that column.
func (s Search) Equalities(table, column string) (found []Equality, mentions int) {
	w := wanted{columnName: columnName{table, strings.ToUpper(column)}}
	for _, c := range s.Conditions {
		found = append(found, s.equalities(c, w)...)
		for i := range c {
			from := i
			if textAt(c, i-1) == "." {
				from = max(i-2, 0)
			}
			if textAt(c, i+1) != "." && s.isWanted(c[from:i+1], w) {
				mentions++
			}
		}
	}
	return found, mentions
}

func (s Search) equalities(c Condition, w wanted) (found []Equality) {
	if endOf(c, isAny("XOR", "|", ":", "CASE", "OR")) < len(c) {
		return nil
	}
	if parts := c.split("AND"); len(parts) > 1 {
		for _, part := range parts {
			found = append(found, s.equalities(part, w)...)
		}
		return found
	}
	if inner, ok := c.inParentheses(); ok && textAt(inner, 0) != "SELECT" && textAt(inner, 0) != "WITH" {
		return s.equalities(inner, w)
	}
	at := endOf(c, isAny("="))
	if textAt(c, at) != "=" {
		return nil
	}
	column, value := c[:at], c[at+1:]
	// With a parameter of the column's name, the qualified one is the column.
	if s.isWanted(value, w) && (!s.isWanted(column, w) || len(value) > len(column)) {
		column, value = value, column
	}
	isOperator := func(t lex.Token) bool { return operators[t.Text] || t.Text == "ALL" || t.Text == "ANY" }
	if !s.isWanted(column, w) || len(value) == 0 || endOf(value, isOperator) < len(value) {
		return nil
	}
	other, _ := s.column(value)
	return []Equality{{Whole: c, Column: column, Value: value, Joins: other.table != ""}}
}

package move

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/words"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// Plan is all that a move does, with every name as the target has it. As JSON it is the journal.
type Plan struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Rules  string `json:"rules"`

	NewSchemas  []schema     `json:"new_schemas"`
	Constraints []constraint `json:"constraints"`
	Tables      []object     `json:"tables"`
	Definitions []definition `json:"definitions"` // in the order in which they are created
	// HistoryTriggers are dropped for good: the proxy makes its own again.
	HistoryTriggers []name `json:"history_triggers"`
	// Afterwards holds statements that follow the renaming, and may be repeated.
	Afterwards []string `json:"afterwards"`
	OldSchemas []string `json:"old_schemas"` // dropped if they are left empty

	Grants   []string `json:"grants"`
	Notes    []string `json:"notes"`
	Problems []string `json:"-"`
}

type name struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
}

func (n name) String() string { return routing.Name(n).String() }

type schema struct {
	Name      string `json:"name"`
	Charset   string `json:"charset"`
	Collation string `json:"collation"`
}

type object struct {
	Kind   routing.Kind `json:"kind"`
	Source name         `json:"source"`
	From   name         `json:"from"`
	To     name         `json:"to"`
}

// constraint is a foreign key or CHECK whose name is taken in its new schema.
type constraint struct {
	object
	Table  name   `json:"table"`  // before the renaming
	Clause string `json:"clause"` // what follows its name in SHOW CREATE TABLE
	// HasIndex is set if an index has the constraint's name, which it is to keep.
	HasIndex bool `json:"has_index"`
}

// definition is a view or stored program. Its text has source names.
type definition struct {
	object
	Text      []byte `json:"text"`
	SQLMode   string `json:"sql_mode"`
	Charset   string `json:"charset"`
	Collation string `json:"collation"`
	TimeZone  string `json:"time_zone"`
}

func (d definition) noun() string {
	if d.Kind == routing.KindTable {
		return "view"
	}
	return d.Kind.String()
}

func (d definition) settings() string {
	return inspect.Definition{SQLMode: d.SQLMode, Charset: d.Charset, Collation: d.Collation,
		TimeZone: d.TimeZone}.Settings()
}

// describeRules returns a text that is equal for two routers with the same rules.
func describeRules(router *routing.Router) string {
	var rules [][]string
	for _, r := range router.Rules() {
		matcher := strings.Join(r.Matcher, " ") + strings.Join(r.Like, " ")
		rules = append(rules, []string{matcher, r.TargetSchema, r.TargetTable, r.HistoryTable})
	}
	text, _ := json.Marshal(rules) // Strings always encode.
	return string(text)
}

// Empty reports whether there is nothing to do on the target.
func (p *Plan) Empty() bool {
	return len(p.NewSchemas)+len(p.Tables)+len(p.Definitions)+len(p.OldSchemas)+len(p.Problems) == 0
}

// Err returns an error that lists the problems, or nil if there are none.
func (p *Plan) Err() error {
	if len(p.Problems) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was moved: %s", words.Printable(strings.Join(p.Problems, "; ")))
}

// Text returns the plan for people.
func (p *Plan) Text() string {
	var text strings.Builder
	line := func(format string, args ...any) {
		text.WriteString(words.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	for _, s := range p.NewSchemas {
		line("create schema %s", s.Name)
	}
	for _, c := range p.Constraints {
		line("rename %s %s to %s, as its name is taken", c.Kind, c.From, c.To)
	}
	for _, t := range p.Tables {
		line("move table %s to %s", t.From, t.To)
	}
	for _, d := range p.Definitions {
		if d.From == d.To {
			line("create %s %s again", d.noun(), d.To)
		} else {
			line("move %s %s to %s", d.noun(), d.From, d.To)
		}
	}
	for _, s := range p.OldSchemas {
		line("drop schema %s if it is left empty", s)
	}
	for _, note := range p.Notes {
		line("note: %s", note)
	}
	if len(p.Grants) > 0 {
		line("Grants do not move. These give each account what it had:")
	}
	for _, grant := range p.Grants {
		line("  %s", grant)
	}
	return text.String()
}

// Package eventsql reads the SQL in Debezium's change events as the source server read it.
// It serves the tableroute commands, and its API may change.
package eventsql

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// ANSIQuotes is the [rewrite.Context.SQLMode] in which double quotes hold names.
const ANSIQuotes = 1 << 2

// Probe works out how the source read an event's SQL, since the event gives neither the
// SQL mode nor the default schema. It has no target and no ledger, so it has no effect.
type Probe struct {
	router   *routing.Router
	session  *rewrite.Session
	foldCase bool
}

// NewProbe returns a Probe that reads as a server of that version does, with or without lower_case_table_names.
func NewProbe(router *routing.Router, serverVersion string, foldCase bool) *Probe {
	return &Probe{router, rewrite.New(router, rewrite.Options{}).NewSession(serverVersion, nil), foldCase}
}

// Script is the SQL in one field of an event.
type Script struct {
	SQL        []byte
	Context    rewrite.Context // of its first statement
	Statements []Statement
}

// Statement is one statement of a Script.
type Statement struct {
	rewrite.Outline
	Context rewrite.Context
}

func (s Script) readable() bool {
	return !slices.ContainsFunc(s.Statements, func(s Statement) bool { return s.Verb == "" && s.Defines })
}

// Read splits sql into statements: in the default SQL mode or, if that cannot read them all, under ANSI_QUOTES.
func (p *Probe) Read(sql []byte, schema string) (Script, error) {
	script, err := p.split(sql, rewrite.Context{Schema: schema, FoldCase: p.foldCase})
	if (err == nil && script.readable()) || bytes.IndexByte(sql, '"') < 0 {
		return script, err
	}
	ansi, ansiErr := p.split(sql, rewrite.Context{Schema: schema, FoldCase: p.foldCase, SQLMode: ANSIQuotes})
	if ansiErr == nil && ansi.readable() {
		return ansi, nil
	}
	return script, cmp.Or(err, ansiErr) // what neither can read must hold no routed name in either
}

func (p *Probe) split(sql []byte, context rewrite.Context) (Script, error) {
	script := Script{SQL: sql, Context: context}
	for len(sql) > 0 {
		p.session.Assume(context)
		outline, err := p.session.Outline(sql)
		if err != nil {
			return Script{}, err
		}
		script.Statements = append(script.Statements, Statement{outline, context})
		sql = sql[outline.Length:]
		if outline.Verb == "USE" {
			context.Schema = outline.Subject.Schema
		}
	}
	return script, nil
}

// Finder returns the schemas that are known to hold a table of that name. It may call read to learn
// what the statement would be with one of them as its default.
type Finder func(table string, read func(schema string) (Script, error)) (schemas []string, err error)

// ReadDDL reads the ddl of a schema change.
//
// The connector sets databaseName to the schema of the table that a statement is about. So where
// the statement spells that schema out, databaseName says nothing of its other, bare names.
func (p *Probe) ReadDDL(e *changeevent.Event, find Finder) (Script, error) {
	sql := repair(e.DDL.Text())
	script, err := p.Read(sql, e.DatabaseName())
	if err != nil {
		return Script{}, err
	}
	for _, s := range script.Statements {
		s = p.withoutDefault(s)
		if s.Verb == "USE" || isBare(s.Subject) {
			break // the default is known from here on
		}
		spellsSchema := s.Subject.Schema != "" && strings.EqualFold(s.Subject.Schema, e.DatabaseName())
		if !spellsSchema || len(s.Unplaced) == 0 {
			continue
		}
		// A filter that covers all that the statement changes makes it moot what it reads.
		if !slices.ContainsFunc(s.Names, isBare) && p.Filters(s) {
			continue
		}
		return p.place(e, sql, s, find)
	}
	return script, nil
}

// place finds the schema of a table that is renamed, which is the default: from the event, or else by its name.
func (p *Probe) place(e *changeevent.Event, sql []byte, s Statement, find Finder) (Script, error) {
	read := func(schema string) (Script, error) { return p.Read(sql, schema) }
	table := s.Unplaced[0]
	old, described := e.RenamedTo(s.Subject)
	if described && len(s.Unplaced) == 1 && strings.EqualFold(old.Table, table) {
		return read(old.Schema)
	}
	if renamed := s.Names[0] != s.Subject && s.Names[0] == (routing.Name{Table: table}); renamed && !described {
		schemas, err := find(table, read)
		if err != nil {
			return Script{}, err
		}
		if len(schemas) == 1 {
			return read(schemas[0])
		}
	}
	return Script{}, fmt.Errorf("%w: the event does not say which schema %q is in, only that of %s; "+
		"add the schema to that name in the event", rewrite.ErrStatementNotUnderstood, table, s.Subject)
}

func isBare(name routing.Name) bool { return name.Schema == "" && name.Table != "" }

func (p *Probe) withoutDefault(s Statement) Statement {
	s.Context.Schema = ""
	p.session.Assume(s.Context)
	s.Outline, _ = p.session.Outline([]byte(s.SQL)) // fewer names matter without a default, so nothing new is refused
	return s
}

// Filters reports whether a filter skips the statement. Any refusal is left for when it runs.
func (p *Probe) Filters(s Statement) bool {
	if !p.router.Filters() {
		return false
	}
	p.session.Assume(s.Context)
	analysis, err := p.session.Analyze([]byte(s.SQL))
	return err == nil && analysis.Skipped
}

package rewrite

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// Outline says where a statement ends and what it is about.
type Outline struct {
	// Length is the statement's size in bytes, with its semicolon.
	Length int
	// SQL is the statement as it runs by itself: without its semicolon, and without
	// the START TRANSACTION that a binary log adds to CREATE TABLE … SELECT.
	SQL string
	// Verb is the keyword that says what it does, in upper case. It is empty for a mere
	// comment, and for a statement that cannot be read but holds no routed name.
	Verb string
	// Defines is set for DDL on a schema or on something in one, and for what cannot be read.
	Defines bool
	// Automatic is set for DDL on a program that the server runs by itself: a trigger or a scheduled event.
	Automatic bool
	// Names are the source tables and views that it creates, changes or drops, once for each
	// mention, or the schema of USE and of database DDL.
	Names []routing.Name
	// Subject is the first of Names, under its new name if it is renamed.
	Subject routing.Name
	// Unplaced holds the tables, changed or only read, that have no schema because the session has no default.
	Unplaced []string
}

// Outline describes the first statement in sql. It changes nothing, and asks neither the ledger nor the target.
func (s *Session) Outline(sql []byte) (Outline, error) {
	var st plan.Statement
	if err := s.planner.Read(&st, sql); err != nil {
		return Outline{}, err
	}
	return outlineOf(&st, &s.conn.Dialect), nil
}

func outlineOf(st *plan.Statement, dialect *lex.Dialect) Outline {
	p := st.Plan
	outline := Outline{
		Length:  min(st.Shape.End+1, len(st.SQL)),
		SQL:     standalone(st, dialect),
		Verb:    p.Found.Verb,
		Defines: p.Kind == "ddl" && !p.Found.ServerWide,
	}
	if outline.Verb == "" {
		outline.Defines = !dialect.IsBlank(st.Text())
	}
	for _, o := range p.Found.Objects {
		if !o.Deferred {
			outline.add(o, o == p.Found.Subject)
		}
	}
	return outline
}

func (outline *Outline) add(o *find.Object, isSubject bool) {
	if o.Kind != routing.KindTable {
		outline.Automatic = outline.Automatic ||
			outline.Defines && (o.Kind == routing.KindTrigger || o.Kind == routing.KindEvent)
		return
	}
	if o.Name.Schema == "" && !o.IsSchema() {
		outline.Unplaced = append(outline.Unplaced, o.Name.Table)
	}
	if !isSubject && !o.Role.Changes() {
		return
	}
	outline.Names = append(outline.Names, o.Name)
	if len(outline.Names) == 1 {
		outline.Subject = o.Name
		if o.To != nil {
			outline.Subject = o.To.Name
		}
	}
}

// standalone returns the SQL of an Outline.
func standalone(st *plan.Statement, dialect *lex.Dialect) string {
	sql := st.Text()
	if st.Plan.Found.Begins {
		lexer := lex.NewLexer(st.Shape.Text(), dialect)
		for token := lexer.At(0); token.Kind != lex.EOF; token = lexer.At(token.End) {
			if next := lexer.At(token.End); token.Text == "START" && next.Text == "TRANSACTION" {
				sql = slices.Concat(sql[:st.Shape.Offset(token.Start)], sql[st.Shape.Offset(next.End):])
				break
			}
		}
	}
	return strings.TrimSpace(string(sql))
}

package rewrite_test

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// piece is a part of a generated statement: as the client writes it, and as foldRules must change it.
type piece struct {
	source, routed string
	isLiteral      bool
	// repeats is the alias that it holds, if that repeats its table's name.
	repeats string
}

// generator builds random statements from pieces, so it knows the answer without the rewriter.
type generator struct {
	*rapid.T
	pieces  []piece
	aliases int
	// meanings holds what each qualifier stands for: tables by their new names, and "" for any other alias.
	meanings map[string][]string
}

var (
	// Tables, columns and aliases share these names on purpose.
	names    = []string{"orders", "sales", "status", "1st", "é"}
	spaces   = []string{" ", "\n", " /* FROM orders */ ", " -- 'orders\n", " # \"\n", " /*!99999 , orders */ "}
	literals = rapid.OneOf(
		rapid.SampledFrom([]string{
			"1", "-2.5e3", ".5", "0x1F", "x'00'", "''", "NULL", `'it''s \' FROM orders'`, `"sales.orders"`,
			`'\\'`, "_binary '\xff);'", "N'/*'",
		}),
		rapid.Map(rapid.String(), func(s string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(s) + "'" }),
	)
)

func (g *generator) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(g.T, "choice")
}

func (g *generator) add(source, routed string) {
	space := g.pick(spaces...)
	g.pieces = append(g.pieces, piece{source: source + space, routed: routed + space})
}

func (g *generator) words(text string) {
	for word := range strings.FieldsSeq(text) {
		g.add(word, word)
	}
}

func (g *generator) literal() {
	value := literals.Draw(g.T, "literal")
	g.pieces = append(g.pieces, piece{value, value, true, ""})
	g.add("", "")
}

// table adds a table, and returns the piece that qualifies its columns.
func (g *generator) table(mayAlias bool) piece {
	schema, name := g.pick("", "sales", "crm", "other"), g.pick(names...)
	source, qualifier := strings.TrimPrefix(schema+"."+name, "."), piece{source: name, routed: name}
	routed := source
	if schema != "other" {
		qualifier.routed = "`" + strings.TrimPrefix(strings.Replace("."+schema+"_", "._", "sales_", 1), ".") + name + "`"
		routed = "`archive`." + qualifier.routed
	}
	g.add(source, routed)
	meaning := qualifier.routed
	if mayAlias && rapid.Bool().Draw(g.T, "alias") {
		if alias := g.pick(names...); alias == name {
			qualifier.repeats = name
		} else {
			qualifier, meaning = piece{source: alias, routed: alias}, ""
		}
		g.words(g.pick("", "AS"))
		g.add(qualifier.source, qualifier.routed)
		g.pieces[len(g.pieces)-1].repeats = qualifier.repeats
	}
	if known := g.meanings[qualifier.source]; !slices.Contains(known, meaning) {
		g.meanings[qualifier.source] = append(known, meaning)
	}
	return qualifier
}

func (g *generator) expression(table piece, depth int) {
	switch kind := rapid.IntRange(0, min(4, depth+1)).Draw(g.T, "expression"); kind {
	case 0:
		g.literal()
	case 1:
		column := g.pick(names...)
		routed := column
		if column == "1st" && table.routed != table.source { // `t`.1st would hold the number .1
			routed = "`1st`"
		}
		g.add(table.source+"."+column, table.routed+"."+routed)
		g.pieces[len(g.pieces)-1].repeats = table.repeats
	case 2:
		g.words("COALESCE(")
		g.expression(table, depth-1)
		g.words(",")
		g.expression(table, depth-1)
		g.words(")")
	case 3:
		g.words(g.pick(names...) + " IN (")
		g.literals()
		g.words(")")
	default:
		g.words("(")
		g.query(depth - 1)
		g.words(")")
	}
}

func (g *generator) literals() {
	for range rapid.IntRange(0, 2).Draw(g.T, "literals") {
		g.literal()
		g.words(",")
	}
	g.literal()
}

func (g *generator) query(depth int) {
	g.words("SELECT " + g.pick(names...) + " FROM")
	table := g.table(true)
	if depth > 0 && rapid.Bool().Draw(g.T, "join") {
		g.words("JOIN (")
		g.query(depth - 1)
		g.aliases++
		g.words(fmt.Sprintf(") d%d", g.aliases))
	}
	g.words("WHERE")
	g.expression(table, depth)
}

func (g *generator) statement() {
	const depth = 3
	switch g.pick("SELECT", "INSERT", "UPDATE", "DELETE") {
	case "SELECT":
		g.query(depth)
	case "INSERT":
		g.words("INSERT INTO")
		table := g.table(false)
		g.words("VALUES")
		for range rapid.IntRange(0, 3).Draw(g.T, "rows") {
			g.pieces = append(g.pieces, piece{source: "(1, 'a'), (", routed: "(1, 'a'), ("})
			g.literals()
			g.words("),")
		}
		g.words("(")
		g.expression(table, depth)
		g.words(")")
	case "UPDATE":
		g.words("UPDATE")
		table := g.table(true)
		g.words("SET " + g.pick(names...) + " =")
		g.expression(table, depth)
	default:
		g.words("DELETE FROM")
		table := g.table(true)
		g.words("WHERE")
		g.expression(table, depth)
	}
}

func generate(t *rapid.T) []piece {
	g := &generator{T: t, meanings: map[string][]string{}}
	g.statement()
	for i, p := range g.pieces {
		if len(g.meanings[p.repeats]) > 1 { // such an alias follows its table only if it means nothing else
			g.pieces[i].routed = p.source
		}
	}
	return g.pieces
}

func join(pieces []piece) (source, routed string) {
	for _, p := range pieces {
		source, routed = source+p.source, routed+p.routed
	}
	return source, routed
}

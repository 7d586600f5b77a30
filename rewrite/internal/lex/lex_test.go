package lex

import (
	"bytes"
	"strings"
	"testing"
)

var visibleMarks = strings.NewReplacer("\x01", "S", "\x02", "N", "\x03", "L")

func TestShape(t *testing.T) {
	for _, c := range []struct{ charset, mode, sql, want string }{
		{sql: `a = 'x''y\'' AND b = "z" OR c = 1.5e-3; next`, want: "a = S AND b = S OR c = N"},
		{sql: "1st, t.1e3, t .5, 0x1F, 0x1G, 0b12, 1e, 1e1x, @1.5, 1..9", want: "1st, t.1e3, t N, N, 0x1G, 0b12, 1e, Nx, @1.5, N..N"},
		{sql: "VALUES (1), (2)", want: "VALUES (L), (L)"},
		{sql: "t VALUES (1, NULL), (-2, _binary 'x'),(?, x'00'), (f(3)), (4), (5)", want: "t VALUES (L), (f(L)), (L)"},
		{sql: "SELECT (1), (2) + a", want: "SELECT (L), (L) + a"},
		{sql: "`a;'``b` /* ; */ -- ;\n# ;\n--1", want: "`a;'``b`     --N"},
		{sql: "/*+ BKA(t) 'x */ 1", want: "/*+ BKA(t) 'x */ N"},
		{sql: "$a$ ' ; $a$ $b", want: "S $b"},
		{mode: "ANSI_QUOTES", sql: `"a\" b`, want: `"a\" b`},
		{mode: "NO_BACKSLASH_ESCAPES", sql: `'a\' b`, want: "S b"},
		{charset: "gbk", sql: "'\xbf\\' \xbf` t", want: "S \xbf` t"},
		{charset: "sjis", sql: "'\x95\\' '\xb1\\'' t", want: "S S t"},
		{charset: "big5", sql: "`\xa5`` 1", want: "`\xa5`` N"},
		{charset: "latin1", sql: "'\xbf\\'' a\xa01", want: "S a\xa0N"},
	} {
		d := ForServer("")
		if d.SetMode(c.mode); c.charset != "" {
			d.Charset = CharsetNamed(c.charset)
		}
		var shape Shape
		shape.Scan([]byte("prefix"), []byte(c.sql), &d, 0)
		if got := visibleMarks.Replace(string(shape.Text())); got != c.want {
			t.Errorf("%q has the shape %q, want %q", c.sql, got, c.want)
		}
	}
}

func TestCharsetOfCollation(t *testing.T) {
	for id, want := range map[uint16]string{8: "latin1", 28: "gbk", 63: "binary", 255: "utf8mb4", 1037: "sjis", 2304: "utf8mb4", 0: "utf8mb4"} {
		if got := CharsetOfCollation(id).Name; got != want {
			t.Errorf("collation %d is of %s, want %s", id, got, want)
		}
	}
}

func FuzzLexer(f *testing.F) {
	f.Add([]byte("INSERT /*!50000 INTO */ `a``b`.1c VALUES (1, 'x\\'', ?), (@'v', $$y$$); -- z"), uint8(0))
	f.Add([]byte("SELECT /*+ h */ \"\xbf\\\", [a]]b], .5e+3 /*M!100000 /* */ */"), uint8(0xFF))
	f.Add([]byte("SELECT \x01, \x02 IN (\x03)"), uint8(0))
	f.Fuzz(func(t *testing.T, sql []byte, choice uint8) {
		d := ForServer([]string{"", "10.11.6-MariaDB", "8.0.11-TiDB", "5.7.44"}[choice&3])
		d.Mode, d.Charset = Mode(choice>>2&15), CharsetNamed([]string{"utf8mb4", "latin1", "gbk", "sjis"}[choice>>6])
		var shape Shape
		shape.Scan(nil, sql, &d, 0)
		text := shape.Text()
		if shape.Offset(len(text)) != shape.End || shape.End < len(sql) && sql[shape.End] != ';' {
			t.Fatalf("the shape %q ends at %d", text, shape.End)
		}
		// An edit may replace any name, so each must be the source's own bytes, at its offset.
		lexer := NewLexer(text, &d)
		for token := lexer.At(0); token.Kind != EOF; token = lexer.At(token.End) {
			if token.Empty() {
				t.Fatalf("an empty token at %d in %q", token.Start, text)
			}
			if name := text[token.Start:token.End]; token.IsName() && !bytes.Equal(name, shape.Source(token.Span)) {
				t.Fatalf("the name %q stands for %q", name, shape.Source(token.Span))
			}
			isLiteral := token.Kind == String || token.Kind == Number || token.Kind == List
			if source := shape.Source(token.Span); isLiteral && bytes.Equal(source, text[token.Start:token.End]) {
				t.Fatalf("the byte %q passes for a literal", source)
			}
		}
		if d.Charset.pair == nil {
			if literal := d.AppendString(nil, sql); !d.IsTerminated(literal) || !bytes.Equal(d.Unquote(literal), sql) {
				t.Fatalf("%q does not hold %q", literal, sql)
			}
		}
	})
}

package rewrite_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/rewrite"
)

// longForm is a statement that repeats items. In them # is a number, ~ a value of any type, and
// @t and @T are where the table stands as a qualifier and in a FROM.
type longForm struct {
	head      string
	items     []string
	separator string
	tail      string
}

var longForms = map[string]longForm{
	"rows with calls": {"INSERT INTO @T VALUES ", []string{"(#,~,~,NOW(),~,~,UNHEX('ab'),~)", "(#,~)"}, ",", ""},
	"rows with queries": {
		"INSERT INTO @T VALUE ", []string{"(#,(SELECT @t.id FROM @T WHERE @t.k = ~))"}, ", ",
		" ON DUPLICATE KEY UPDATE a = @t.a, b = @t.b",
	},
	"in":          {"DELETE FROM @T WHERE @t.id IN (", []string{"#", "UUID_TO_BIN('#')", "-#", "@t.a + #"}, ", ", ")"},
	"in of pairs": {"DELETE FROM @T WHERE (a, b) IN (", []string{"(#,~)"}, ",", ")"},
	"or": {
		"SELECT 1 FROM @T WHERE ", []string{"@t.a=#", "(@t.a=# AND b=~)", "a=# AND @t.b /* # */ =#"}, " OR ",
		" LIMIT 1",
	},
	"and": {"SELECT 1 FROM @T WHERE ", []string{"@t.a<>#", "@t.b BETWEEN # AND #"}, " AND ", ""},
	"case": {
		"UPDATE @T SET a = CASE ", []string{"WHEN @t.id = # THEN ~", "WHEN # THEN CASE WHEN @t.b THEN 1 END"}, "\n",
		" ELSE @t.a END WHERE @t.id > 0",
	},
	"union": {
		"INSERT INTO @T ", []string{"SELECT #, @t.a FROM @T", "SELECT #, t.a FROM mysql.user t"}, " UNION ALL ", "",
	},
	// The same text means a table in one query and an alias in the next.
	"two scopes": {
		"SELECT 1 FROM @T WHERE " + repeat("@t.a=#", " OR ", 500) + " UNION SELECT 1 FROM mysql.user t WHERE ",
		[]string{"t.a=#"}, " OR ", "",
	},
}

// build returns a statement of at least size bytes, and what it must become.
func (f longForm) build(size int) (sql, routed string) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []string{"NULL", "-1.5", "'it''s, OR (x'", "x'00'", "DEFAULT", "7"}
	text := []byte(f.head)
	for i := 0; len(text) < size; i++ {
		if i > 0 {
			text = append(text, f.separator...)
		}
		for _, c := range []byte(f.items[random.IntN(len(f.items))]) {
			switch c {
			case '#':
				text = fmt.Append(text, i)
			case '~':
				text = append(text, values[random.IntN(len(values))]...)
			default:
				text = append(text, c)
			}
		}
	}
	text = append(text, f.tail...)
	return strings.NewReplacer("@t", "t", "@T", "t").Replace(string(text)),
		strings.NewReplacer("@t", "`sales_t`", "@T", "`archive`.`sales_t`").Replace(string(text))
}

func TestLongStatementsAreRoutedInLittleMemory(t *testing.T) {
	for name, form := range longForms {
		t.Run(name, func(t *testing.T) {
			text, want := form.build(2 << 20)
			s := newRewriter(t, foldRules).NewSession("", nil)
			s.Assume(rewrite.Context{Schema: "sales"})
			for _, plan := range []string{"new", "cached"} {
				sql := []byte(text)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				step, err := s.Query(sql, false)
				runtime.ReadMemStats(&after)
				if err != nil || step.SQL.String() != want {
					t.Fatalf("with a %s plan it is routed wrongly: %v", plan, err)
				}
				if used := int(after.TotalAlloc - before.TotalAlloc); plan == "cached" && used > len(want)+1<<20 {
					t.Errorf("%d bytes were allocated for a result of %d", used, len(want))
				}
				if err := step.Done(nil); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func TestALongExpressionKeepsItsLabel(t *testing.T) {
	item := "CASE " + repeat("WHEN t.a = # THEN 1", " ", 10_000) + " END"
	routed, err := newRewriter(t, foldRules).Rewrite("SELECT "+item+" FROM t", "sales")
	want := "SELECT " + strings.ReplaceAll(item, "t.a", "`sales_t`.a") + " AS `" + item[:255] +
		"` FROM `archive`.`sales_t`"
	if err != nil || routed != want {
		t.Errorf("got …%s, %v", routed[max(0, len(routed)-400):], err)
	}
}

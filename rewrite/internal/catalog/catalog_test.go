package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Whether the answers are right is for real servers to say, in package integration.
// These tests cover what no answer shows: how much is looked up, and input that no server would give.

var orders = Pair{Source: routing.Name{Schema: "sales", Table: "orders"}, Target: routing.Name{Schema: "archive", Table: "sales_orders"}}

func foldedNames(t testing.TB) Names {
	t.Helper()
	router, err := routing.New(routing.Config{Rules: []routing.Rule{
		{Matcher: []string{"sales.*", "crm.*"}, TargetSchema: "archive", TargetTable: "{schema}_{table}"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return Names{Router: router, Ledger: routing.NewLedger(), Pairs: []Pair{orders}}
}

// parse returns a statement's query, whose look-ups find nothing.
func parse(t testing.TB, sql string, lookedUp func(from string)) (*Query, *find.Statement, error) {
	t.Helper()
	q := &Query{Names: foldedNames(t), Dialect: lex.ForServer(""), Shape: &lex.Shape{}, Schema: "sales", Columns: &ColumnCache{}}
	q.Parameters = func() [][]byte { return [][]byte{nil, []byte("crm"), []byte("t")} }
	q.LookUp = func(from string, columns ...string) ([][]string, error) {
		if columns[0] == "COLUMN_NAME" {
			return [][]string{{"TABLE_SCHEMA"}, {"TABLE_NAME"}}, nil
		}
		lookedUp(from)
		return nil, nil
	}
	q.Shape.Scan(nil, []byte(sql), &q.Dialect, 0)
	found, err := find.Parse(q.Shape.Text(), &q.Dialect, q.Schema)
	return q, found, err
}

func TestConditionsNarrowTheLookUp(t *testing.T) {
	const everything = "TRUE AND TRUE"
	const ofSales = `TABLE_SCHEMA = 'archive' AND (TABLE_NAME LIKE 'sales\_%')`
	for clause, want := range map[string]string{
		"WHERE table_schema = 'sales' AND table_name = 'orders'":                        "",
		"WHERE c.table_name IN ('a', 'b') AND (DATABASE() = `TABLE_SCHEMA`)":            "",
		"WHERE 1 IN (?) AND table_schema = ? AND table_name IN ('a', ?)":                "",
		`WHERE table_schema LIKE 'sales' AND table_name LIKE 'order\_items' ORDER BY 1`: "",
		"JOIN o ON 1 WHERE c.table_schema = o.s AND o.s = 'crm' AND c.table_name = 'a'": "",
		"WHERE (ISNULL(DATABASE()) OR table_schema = DATABASE()) AND table_name = 'a'":  "",
		"WHERE table_schema = 'mysql'":                                                  "",
		"WHERE table_schema = 'sales' AND table_name LIKE 'ord%'":                       `TABLE_SCHEMA = 'archive' AND (TABLE_NAME LIKE 'sales\_ord%')`,
		"WHERE table_name = 'a'":                                                         `TRUE AND (TABLE_NAME LIKE '%\_a' OR TABLE_NAME LIKE 'a')`,
		"WHERE table_schema = 'sales'":                                                   ofSales,
		"WHERE table_schema = 'sales' AND 1 BETWEEN 0 AND table_name = 'a'":              ofSales,
		"WHERE table_schema = 'sales' AND (table_name = 'a' OR 1)":                       ofSales,
		"WHERE table_schema = 'sales' GROUP BY 1 HAVING 1 AND table_name = 'a'":          ofSales,
		"WHERE table_schema = 'sales' UNION SELECT 1 FROM o WHERE 1 AND table_name = ''": ofSales,
		"WHERE table_schema = ?":                                                         everything,
		"WHERE table_schema = 'sales' OR 1":                                              everything,
		"WHERE NOT table_schema = 'sales'":                                               everything,
		"WHERE table_schema IN ('sales', 1)":                                             everything,
		"WHERE other.table_schema = 'sales'":                                             everything,
		"WHERE (SELECT 1 FROM o WHERE 1 AND table_schema = 'sales')":                     everything,
		"LEFT JOIN o ON c.table_schema = 'sales'":                                        everything,
	} {
		got := ""
		q, found, err := parse(t, "SELECT 1 FROM information_schema.columns c "+clause, func(from string) { _, got, _ = strings.Cut(from, " WHERE ") })
		if err != nil {
			t.Fatalf("%s: %v", clause, err)
		}
		if _, err := q.Replacement(found.Catalog.Reads[0], found.Catalog.Words); err != nil {
			t.Fatalf("%s: %v", clause, err)
		}
		for _, pattern := range []string{`sales\_%`, `sales\_ord%`, `%\_a`} {
			got = strings.ReplaceAll(got, fmt.Sprintf(" X'%x'", pattern), "'"+pattern+"'")
		}
		if got = strings.NewReplacer(" ESCAPE _utf8mb4 X'5c'", "", "_utf8mb4", "").Replace(got); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", clause, got, want)
		}
	}
}

func TestMessagesInAnotherLanguage(t *testing.T) {
	names := foldedNames(t)
	for _, c := range []struct {
		code       uint16
		text, want string
	}{
		{1049, "Unbekannte Datenbank 'archive'", "Unbekannte Datenbank 'sales'"},
		{1050, "Tabelle 'sales_orders' bereits vorhanden", "Tabelle 'orders' bereits vorhanden"},
		{1062, "Doppelter Eintrag 'archive.sales_orders' für Schlüssel 'sales_orders.s'", "Doppelter Eintrag 'archive.sales_orders' für Schlüssel 'orders.s'"},
	} {
		if got := names.Message(c.code, c.text); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// FuzzRestore takes any text as a query and as each kind of answer. None may panic, and an answer with no routed name stays as it is.
func FuzzRestore(f *testing.F) {
	for _, seed := range []string{
		"SELECT * FROM information_schema.tables t JOIN information_schema.views v ON v.table_name = t.table_name WHERE t.table_name IN (?, 'a')",
		"SHOW FULL TABLES FROM sales LIKE 'a\\'", "SHOW TRIGGERS WHERE `Table` = ('a') AND 1",
		"CREATE TABLE `sales_orders` (\n  CONSTRAINT `sales_orders_ibfk_1` FOREIGN KEY (`a`) REFERENCES `crm_t` (`a`)\n)",
		"CREATE VIEW `v` AS select `archive`.`crm_t`.`a` AS `a` from `archive`.`crm_t`", "CREATE DATABASE `archive`",
		"CREATE TRIGGER t BEFORE INSERT ON archive.sales_orders FOR EACH ROW DELETE FROM crm_t", "BEGIN DELETE FROM t WHERE a IN ('b'); END",
		"fails (`archive`.`sales_orders`, CONSTRAINT `k` FOREIGN KEY (`a`) REFERENCES `crm_t` (`a`))", "Duplicate entry 'a' for key 'sales_orders.k'",
		"DO \x01, \x03",
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, mariaDB bool) {
		q, found, err := parse(t, text, func(string) {})
		if err == nil && found.Catalog != nil {
			for _, read := range found.Catalog.Reads {
				_, _ = q.Replacement(read, found.Catalog.Words)
			}
		}
		if err == nil && found.Show != nil && listings[found.Show.Topic].table != "" {
			_, _ = q.List(found.Show, "sales")
		}
		p := Printer{Dialect: lex.ForServer(map[bool]string{true: "10.11.6-MariaDB"}[mariaDB])}
		q.CreateTable([]byte(text), orders.Target, p)
		q.CreateDatabase([]byte(text), orders, "", p)
		q.CreateProgram([]byte(text), orders, "", p)
		q.viewQuery(text, orders.Target, p.Dialect)
		q.body(text, orders, "", p.Dialect)
		respelled(text, p.Dialect)
		restored := q.Message(1062, text)
		if !strings.Contains(text, "archive") && !strings.Contains(text, "sales_") && !strings.Contains(text, "REFERENCES") && restored != text {
			t.Errorf("%q became %q", text, restored)
		}
	})
}

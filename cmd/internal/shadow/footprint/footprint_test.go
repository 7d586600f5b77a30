package footprint

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog/catalogtest"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/internal/wire"
)

// footprintOf takes a statement that gave two rows, or the id 50.
func footprintOf(t *testing.T, sql string, parameters ...wire.Value) Footprint {
	f, err := Of(Statement{
		Request: &record.Request{
			Statement: catalogtest.Analyze(sql).Profile, Command: append(wire.QueryPrefix(0), sql...),
			Outcome: record.Outcome{InsertID: 50, Digest: record.Digest{Rows: 2}},
		},
		Pattern: new(Parser).Parse([]byte(sql), false), Parameters: parameters, Router: catalogtest.Router("shadow"),
	}, catalogtest.Shop{})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func describe(f Footprint) string {
	var parts []string
	for _, a := range f.Accesses {
		text := [...]string{"look", "check", "use", "lock", "write"}[a.Mode] + " " + a.Table.Table
		switch r := a.Rows; {
		case a.UniqueKeys:
			text += " keys"
		case r == All:
		case a.Table.Table == "users":
			text += " one"
		case r.High == math.MaxInt64:
			text += fmt.Sprint(" ", r.Low, "-")
		case r.Low == r.High:
			text += fmt.Sprint(" ", r.Low)
		default:
			text += fmt.Sprint(" ", r.Low, "-", r.High)
		}
		parts = append(parts, text)
	}
	for i, set := range []bool{f.Unknown, f.Chance, f.TakesID, f.MakesIDs, f.Order.Cut} {
		if set {
			parts = append(parts, [...]string{"unknown", "chance", "takes id", "makes ids", "cut"}[i])
		}
	}
	return strings.Join(parts, ", ")
}

func TestFootprints(t *testing.T) {
	for _, test := range [][2]string{
		{"SELECT v FROM items WHERE id = 5", "look items 5"},
		{"SELECT v FROM items WHERE (v = 1 AND '-5' = id)", "look items -5"},
		{"SELECT SUM(v) FROM items WHERE id BETWEEN 5 AND 9", "look items 5-9"},
		{"SELECT v FROM items WHERE 5 < id", "look items 5-"},
		{"SELECT v FROM items WHERE id IN (1, 3) FOR UPDATE", "lock items 1, lock items 3"},
		{"SELECT v FROM items WHERE id = 5 OR v = 1", "look items"},
		{"SELECT v FROM items WHERE id NOT IN (5)", "look items"},
		{"SELECT v FROM items WHERE id = 5.0", "look items"},
		{"SELECT v FROM items WHERE id = '5x'", "look items"},
		{"SELECT v FROM items WHERE id = 5 /*!80000 OR 1 */", "look items"},
		{"SELECT v FROM items WHERE id = 5 AND v = (SELECT MAX(v) FROM items)", "look items"},
		{"SELECT * FROM cheap WHERE id = 5", "look items"},
		{"SELECT * FROM users WHERE name = 'ann'", "look users one"},
		{"SELECT * FROM users WHERE name = 0", "look users"},
		{"SELECT * FROM users WHERE name = 'änn'", "look users"},
		{`SELECT * FROM users WHERE name = "email"`, "look users"},
		{"SELECT * FROM information_schema.tables", "chance"},

		{"SELECT v FROM items LIMIT 2", "look items, cut"},
		{"SELECT v FROM items LIMIT 3", "look items"},
		{"SELECT v FROM items ORDER BY v, id LIMIT 2", "look items"},
		{"SELECT v AS id FROM items ORDER BY id LIMIT 2", "look items, cut"},
		{"SELECT * FROM (SELECT v FROM items LIMIT 1) t", "look items, chance"},

		{"UPDATE items SET v = v + 1 WHERE id = 5", "write items 5"},
		{"UPDATE items SET v = RAND() WHERE id = 5", "write items 5, chance"},
		{"UPDATE items SET id = 6 WHERE id = 5", "write items, write parts, check items"},
		{"DELETE FROM items WHERE id = 5", "write items 5, write parts, check items"},
		{"INSERT INTO items VALUES (5, 1), (7, 1)", "write items 5, write items 7"},
		{"INSERT INTO items (v, id) VALUES (1, NULL)", "write items 50, takes id"},
		{"INSERT INTO items SET v = 1", "write items 50, takes id"},
		{"INSERT INTO items VALUES (1 + 1, 1)", "write items, makes ids"},
		{"INSERT INTO items (v) SELECT age FROM users", "write items, use users, takes id"},
		{"INSERT INTO parts VALUES (5, 1)", "write parts 5, check items 5"},
		{"UPDATE users SET age = 1 WHERE name = 'ann'", "write users one"},
		{"UPDATE users SET email = 'a' WHERE name = 'ann'", "write users one, lock users keys"},
		{"REPLACE INTO users VALUES ('ann', 'a', 1)", "write users, lock users keys"},
		{"DELETE FROM audited WHERE id = 1", "write audited, write log"},
		{"ALTER TABLE items ADD w INT", "write items, unknown"},
		{"CALL missing()", "unknown"},
	} {
		if got := describe(footprintOf(t, test[0])); got != test[1] {
			t.Errorf("%s: %s, want %s", test[0], got, test[1])
		}
	}
}

func TestParameters(t *testing.T) {
	got := describe(footprintOf(t, "UPDATE items SET v = ? WHERE id BETWEEN ? AND ?", wire.Value{},
		wire.Value{Type: mysql.MYSQL_TYPE_TINY, Data: []byte{0xff}},
		wire.Value{Type: mysql.MYSQL_TYPE_STRING, Data: []byte("7")}))
	if want := "write items -1-7"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhichRowsOverlap(t *testing.T) {
	for _, test := range []struct {
		a, b string
		want bool
	}{
		{"users WHERE name = 'Ann '", "users WHERE name = 'ann'", true},
		{"users WHERE name = 'ann'", "users WHERE name = 'bob'", false},
		{"parts WHERE item = 1 AND number = 1", "parts WHERE item = 1 AND number = 2", false},
		{"parts WHERE item = 1 AND number = 1", "parts WHERE item = 1", true},
		{"parts WHERE item = 1 AND number = 1", "parts WHERE number IN (1, 2)", true},
	} {
		a, b := footprintOf(t, "SELECT 1 FROM "+test.a), footprintOf(t, "SELECT 1 FROM "+test.b)
		if a.Accesses[0].Rows.Overlaps(b.Accesses[0].Rows) != test.want {
			t.Errorf("%s and %s: want %v", test.a, test.b, test.want)
		}
	}
}

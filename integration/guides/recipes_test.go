package guides

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// TestRecipes runs the config under each heading of docs/recipes.md, and checks what the text says of it.
func TestRecipes(t *testing.T) {
	tests := map[string]func(t *testing.T, config string){
		"Rename before a replica":           recipeReplica,
		"Fold many schemas into one":        recipeFold,
		"Keep every removed row":            recipeHistory,
		"Merge shards into one table":       recipeMerge,
		"Let the newest write win":          recipeConflict,
		"Ignore deletes":                    recipeArchive,
		"Divert traffic to shadow tables":   recipeDivert,
		"Shadow traffic on a second server": recipeShadow,
	}
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "recipes.md"))
	harness.Check(t, err)
	recipes := strings.Split(string(page), "\n## ")[1:]
	harness.Equal(t, len(recipes), len(tests))
	for _, recipe := range recipes {
		title, _, _ := strings.Cut(recipe, "\n")
		config := regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(recipe)
		if tests[title] == nil || config == nil {
			t.Fatalf("the recipe %q has no test or no config", title)
		}
		t.Run(title, func(t *testing.T) { tests[title](t, config[1]) })
	}
}

func recipeReplica(t *testing.T, config string) {
	options := harness.Options{Binlog: true, GTID: true}
	source, replica := harness.Start(t, harness.MySQL, options), harness.Replica{Server: harness.Start(t, harness.MySQL, options)}
	replica.Follow(t, harness.Relay(t, source.Endpoint, config).Endpoint)
	source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (id INT PRIMARY KEY)", "INSERT INTO sales.orders VALUES (1), (2)")
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Tables(t), []string{"reporting.sales_orders"})
	harness.Equal(t, replica.Column(t, "SELECT id FROM reporting.sales_orders"), []string{"1", "2"})
}

func recipeFold(t *testing.T, config string) {
	server := harness.Shared(t, harness.MySQL)
	proxy := harness.Serve(t, server.Endpoint, config)
	for _, schema := range []string{"shop_1", "shop_2", "shopping"} {
		proxy.Exec(t, "CREATE DATABASE "+schema, "USE "+schema, "CREATE TABLE orders (shop TEXT)", "INSERT INTO orders VALUES (DATABASE())")
	}
	proxy.Exec(t, "DROP DATABASE shop_1")
	harness.Equal(t, server.Tables(t), []string{"shopping.orders", "shops.shop_2_orders"})
	harness.Equal(t, server.Column(t, "SELECT shop FROM shops.shop_2_orders"), []string{"shop_2"})
}

func recipeArchive(t *testing.T, config string) {
	server := harness.Shared(t, harness.MySQL)
	c := harness.Serve(t, server.Endpoint, config).Connect(t, "?multiStatements=true")
	rows := func() string { return fmt.Sprint(server.Rows(t, "SELECT * FROM archive.orders ORDER BY id")) }
	c.Exec("CREATE DATABASE sales; USE sales; CREATE TABLE spare (id INT PRIMARY KEY, v TEXT); CREATE TABLE orders (id INT PRIMARY KEY, v TEXT) " +
		"PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (9), PARTITION p1 VALUES LESS THAN MAXVALUE);" +
		"INSERT INTO orders VALUES (1, 'old'), (2, 'old'), (3, 'old'), (4, 'old')")
	c.Exec("DELETE FROM orders; TRUNCATE orders; ALTER TABLE orders TRUNCATE PARTITION p0; ALTER TABLE orders EXCHANGE PARTITION p0 WITH TABLE spare;" +
		"ALTER TABLE orders DROP PARTITION p0; DROP TABLE orders; DROP DATABASE sales")
	harness.Equal(t, rows(), "[[1 old] [2 old] [3 old] [4 old]]")

	harness.WantError(t, c.Try("INSERT INTO orders VALUES (1, 'new')"), 1062)
	c.Exec("INSERT IGNORE INTO orders VALUES (1, 'new'); REPLACE INTO orders VALUES (2, 'new');" +
		"INSERT INTO orders VALUES (3, 'new') ON DUPLICATE KEY UPDATE v = 'new'")
	c.Exec("CREATE TRIGGER purge_one AFTER INSERT ON spare FOR EACH ROW DELETE FROM orders WHERE id = NEW.id; INSERT INTO spare VALUES (4, '')")
	harness.Equal(t, rows(), "[[1 old] [2 new] [3 new]]")

	c.Exec("CREATE TABLE orders (id INT)")
	aside := server.Value(t, "SHOW TABLES FROM archive LIKE 'orders\\_2%'")
	harness.Equal(t, rows(), "[]")
	harness.Equal(t, server.Column(t, "SELECT v FROM archive."+aside+" ORDER BY id"), []string{"old", "new", "new"})
}

func recipeDivert(t *testing.T, config string) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, "CREATE DATABASE sales", "USE sales",
			"CREATE TABLE orders (id INT PRIMARY KEY)", "CREATE TABLE log (id INT)", "CREATE VIEW recent AS SELECT id FROM orders",
			"CREATE TABLE items (id INT, CONSTRAINT parent FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE)",
			"CREATE TRIGGER logged AFTER INSERT ON orders FOR EACH ROW INSERT INTO log VALUES (NEW.id)",
			"CREATE PROCEDURE wipe() DELETE FROM orders",
			"CREATE FUNCTION wiped() RETURNS INT DETERMINISTIC BEGIN DELETE FROM log; RETURN 1; END",
			"CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM orders",
			"INSERT INTO orders VALUES (1)", "INSERT INTO items VALUES (1)")
		before := recipeOriginals(t, server)
		c := harness.Serve(t, server.Endpoint, config).Connect(t, "sales?multiStatements=true")
		recipeDivertedWork(t, server, c)
		for _, statement := range []string{
			"CALL wipe()", "CALL sales.WIPE", "SELECT wiped()", "DO sales.wiped()", "SET @x = WIPED()", "UPDATE orders SET id = wiped()",
			"PREPARE p FROM 'CALL wipe()'; EXECUTE p", "ALTER PROCEDURE wipe COMMENT 'x'", "DROP PROCEDURE wipe", "DROP FUNCTION IF EXISTS wiped",
			"ALTER EVENT nightly ENABLE", "DROP EVENT nightly", "DROP TRIGGER logged", "DROP TRIGGER IF EXISTS sales.logged",
			"CREATE PROCEDURE wrapper() CALL wipe()", "CREATE VIEW sly AS SELECT wiped()",
			"CREATE TRIGGER sly BEFORE INSERT ON orders FOR EACH ROW SET @x = wiped()",
		} {
			if err := c.Try(statement); harness.ErrorCode(err) != 1105 || !strings.Contains(err.Error(), "ErrNotOwned") {
				t.Errorf("%s: want ErrNotOwned, got %v", statement, err)
			}
		}
		harness.WantError(t, c.Try("SELECT wiped(), ?", 1), 1105, "ErrNotOwned")
		c.Exec("DROP DATABASE sales")
		harness.Equal(t, server.Tables(t), []string{"sales.items", "sales.log", "sales.orders", "sales.recent"})
		harness.Equal(t, recipeOriginals(t, server), before)
	})
}

// recipeDivertedWork makes and uses the same objects as production has.
func recipeDivertedWork(t *testing.T, server *harness.Server, c *harness.Conn) {
	for _, statement := range []string{
		"DROP TABLE IF EXISTS items, orders, log", "DROP VIEW IF EXISTS recent",
		"CREATE TABLE orders (id INT PRIMARY KEY)", "CREATE TABLE log LIKE orders", "CREATE VIEW recent AS SELECT id FROM orders",
		"CREATE TABLE items (id INT, CONSTRAINT parent FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE)",
		"CREATE TRIGGER logged AFTER INSERT ON orders FOR EACH ROW INSERT INTO log VALUES (NEW.id)",
		"CREATE PROCEDURE trim_orders() DELETE FROM orders WHERE id < 3",
		"INSERT INTO orders VALUES (1), (2); INSERT INTO recent VALUES (3); INSERT INTO items VALUES (1), (3)",
		"PREPARE p FROM 'UPDATE orders SET id = 4 WHERE orders.id = 2'; EXECUTE p", "CALL trim_orders()",
		"ALTER TABLE items DROP FOREIGN KEY parent", "RENAME TABLE items TO gone", "TRUNCATE gone", "DROP TRIGGER logged",
	} {
		c.Exec(statement)
	}
	c.Exec("INSERT INTO sales.orders VALUES (?)", 5)
	harness.Equal(t, server.Column(t, "SELECT id FROM sales.orders_shadow"), []string{"3", "4", "5"})
	harness.Equal(t, server.Column(t, "SELECT id FROM sales.log_shadow"), []string{"1", "2", "3"})
}

// recipeOriginals returns the definitions and rows of production's objects.
func recipeOriginals(t *testing.T, server *harness.Server) (state []string) {
	for _, query := range []string{
		"SHOW CREATE TABLE sales.orders", "SHOW CREATE TABLE sales.items", "SHOW CREATE TABLE sales.log", "SHOW CREATE VIEW sales.recent",
		"SHOW CREATE TRIGGER sales.logged", "SHOW CREATE PROCEDURE sales.wipe", "SHOW CREATE FUNCTION sales.wiped", "SHOW CREATE EVENT sales.nightly",
		"SELECT * FROM sales.orders", "SELECT * FROM sales.items", "SELECT * FROM sales.log",
	} {
		state = append(state, fmt.Sprint(server.Rows(t, query)))
	}
	return state
}

func recipeShadow(t *testing.T, config string) {
	target, shadow := harness.Shared(t, harness.MySQL), harness.Shared(t, harness.MySQL)
	config = regexp.MustCompile(`mysql://[^"]+`).ReplaceAllLiteralString(config, shadow.URL())
	m := harness.Serve(t, target.Endpoint, config)
	m.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (id INT)", "INSERT INTO sales.orders VALUES (1)", "SELECT @@port FROM sales.orders")
	var status struct {
		QueueBytes  int            `json:"queue_bytes"`
		Differences map[string]int `json:"differences"`
	}
	harness.Eventually(t, "the queue is empty", func() bool {
		_, body := m.Get(t, "/shadow")
		harness.Check(t, json.Unmarshal([]byte(body), &status))
		return status.QueueBytes == 0
	})
	harness.Equal(t, status.Differences, map[string]int{"results": 1})
	harness.Equal(t, target.Tables(t), []string{"sales.orders"})
	harness.Equal(t, shadow.Column(t, "SELECT id FROM sales_next.orders"), []string{"1"})
}

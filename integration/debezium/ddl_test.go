package debezium

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// rename adds a schema change as the connector sends it: under the new name's schema, with both names in the id.
func (s *eventStream) rename(from, to, statement string) *eventStream {
	id, _ := json.Marshal(`"` + strings.NewReplacer(".", `"."`, ",", `","`).Replace(from+","+to) + `"`)
	schema, _, _ := strings.Cut(to, ".")
	s.ddl(schema, statement)
	last := &s.lines[len(s.lines)-1]
	*last = fmt.Sprintf(`%s,"tableChanges":[{"type":"ALTER","id":%s}]}`, strings.TrimSuffix(*last, "}"), id)
	return s
}

func TestApplyDDLAcrossSchemas(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	s := new(eventStream).snapshot("hist", "orders (id INT)").read("hist.orders", `{"id":1}`).
		snapshot("sales", "orders (id INT)").read("sales.orders", `{"id":2}`).
		rename("sales.orders", "hist.old", "RENAME TABLE orders TO hist.old")
	target.apply(s.String())
	target.wantStop(s.ddl("hist", "CREATE TABLE hist.copy LIKE orders").String(), "ErrStatementNotUnderstood", "which schema")
	harness.Equal(t, target.Column(t, "SHOW TABLES FROM archive"), []string{"hist_old", "hist_orders"})
	target.want("hist_orders", "1")
	target.want("hist_old", "2")
}

func TestApplyLeavesOutTriggersAndScheduledEvents(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	s := new(eventStream).snapshot("s", "t (id INT)", "audit (id INT)").
		ddl("s", "CREATE TRIGGER tr BEFORE INSERT ON t FOR EACH ROW BEGIN SET NEW.id = NEW.id * 10; INSERT INTO audit VALUES (NEW.id); END").
		ddl("s", "CREATE EVENT sweep ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM audit").
		ddl("s", "ALTER EVENT sweep RENAME TO purge_audit").
		create("s.audit", `{"id":10}`).create("s.t", `{"id":10}`).ddl("s", "DROP TRIGGER tr")
	result := target.command(s.String()).Run()
	harness.Equal(t, result.Code, 0)
	target.want("s_t", "10")
	target.want("s_audit", "10")
	harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM information_schema.events"), "0")
	harness.Equal(t, strings.Count(result.Stderr, "a trigger or scheduled event"), 4)
}

func TestApplyCreateTableSelect(t *testing.T) {
	t.Parallel()
	source := harness.Start(t, harness.MySQL, harness.Options{Binlog: true})
	source.Exec(t, "CREATE DATABASE s", "CREATE TABLE s.plain SELECT 1 AS id",
		"CREATE TABLE s.parts COMMENT 'no START TRANSACTION here' PARTITION BY HASH (id) PARTITIONS 2 SELECT 1 AS id")
	s := new(eventStream).snapshot("s")
	for _, event := range source.Rows(t, "SHOW BINLOG EVENTS") {
		if info := event[5]; strings.Contains(info, "CREATE TABLE") {
			t.Log(info)
			s.ddl("s", info)
		}
	}
	s.create("s.plain", `{"id":1}`).create("s.parts", `{"id":1}`)
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := newEventTarget(t, flavor)
		target.apply(strings.ReplaceAll(s.String(), " COLLATE=utf8mb4_0900_ai_ci", "")) // which MariaDB may lack
		target.want("s_plain", "1")
		target.want("s_parts", "1")
		harness.Contains(t, target.Rows(t, "SHOW CREATE TABLE archive.s_parts")[0][1], "no START TRANSACTION here", "PARTITIONS 2")
	})
}

func TestApplyANSIQuotes(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := newEventTarget(t, flavor)
		s := new(eventStream).snapshot("s", "gone (id INT)").
			ddl("s", `CREATE TABLE "t" ("id" INT)`).
			ddl("s", `ALTER TABLE "s"."t" ADD "a" INT DEFAULT 2`).
			ddl("s", `ALTER TABLE t ADD "b" INT DEFAULT 3`).
			ddl("s", `ALTER TABLE t ADD c CHAR(4) DEFAULT "text"`).
			ddl("s", `DROP TABLE "gone"`).
			create("s.t", `{"id":1}`)
		harness.Contains(t, target.apply(s.String(), "--dry-run"), "ANSI_QUOTES';\nDROP TABLE `archive`.`s_gone`;\nSET sql_mode")
		target.apply(s.String())
		harness.Equal(t, target.Column(t, "SHOW TABLES FROM archive"), []string{"s_t"})
		target.want("s_t", "1,2,3,text")
	})
}

func TestApplyOnATargetThatFoldsCase(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--lower-case-table-names=1"}})
	target := eventTarget{server.Endpoint, t, harness.Dir(t)}
	const unscaled = `{"price":"MDk="}` // 12345
	s := new(eventStream).snapshot("s", "orders (price DECIMAL(10,2))").create("s.orders", unscaled).
		ddl("S", "ALTER TABLE Orders MODIFY price DECIMAL(12,4)").create("s.orders", unscaled)
	target.apply(s.String())
	target.want("s_orders", "1.2345 123.4500")

	s.lines = nil
	s.create("s.orders", unscaled).ddl("s", "ALTER TABLE ORDERS MODIFY price DECIMAL(14,6)")
	target.wantStop(s.between(1, 2)+s.between(0, 1), "line 2: ErrEventPosition", "before a schema change")
}

package move

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

var (
	oldRules = rules("sales.*=archive.{table}")
	newRules = rules("sales.*=attic.old_{table}")
)

func TestASchemaMovesAndMovesBack(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		s := newShop(t, flavor, oldRules)
		s.server.Exec(t, "CREATE USER clerk", "GRANT SELECT, INSERT ON archive.film TO clerk",
			"GRANT EXECUTE ON PROCEDURE archive.rent TO clerk")
		before, tables := s.dump(), s.server.Tables(t)

		// The proxy still holds its ledger.
		checked := harness.Tableroute(t, "check", "--config", harness.File(t, "new.toml", newRules), "--state-dir", s.proxy.StateDir).Run()
		harness.Equal(t, checked.Code, 1)
		harness.Contains(t, checked.Stdout, "ErrOwnedTableWouldMove", "tableroute move")
		harness.Equal(t, strings.Contains(checked.Stdout, "DROP "), false)

		s.proxy.Kill()
		harness.Contains(t, s.command(s.server.Endpoint, newRules, "--dry-run").Output(),
			"move table archive.film to attic.old_film\n", "move view archive.best to attic.old_best\n",
			"GRANT INSERT, SELECT ON `attic`.`old_film` TO `clerk`@`%`;", "GRANT EXECUTE ON PROCEDURE `attic`.`rent` TO `clerk`@`%`;")
		harness.Equal(t, s.server.Tables(t), tables)

		for _, config := range []string{newRules, rules("sales.*=attic.{table}"), rules("other.*=elsewhere"), oldRules} {
			s.move(config)
			s.wantDump(before)
			s.wantWorking()
			harness.Equal(t, len(s.server.Column(t, harness.SchemasQuery)), 1)
		}
		harness.Equal(t, s.server.Tables(t), tables)
		harness.Equal(t, s.move(oldRules), "Nothing to move.\n")
	})
}

func TestSourcesFoldTogetherAndSwapPlaces(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		s := newShop(t, flavor, rules("sales.*=a", "crm.*=b"))
		s.proxy.Exec(t, "CREATE DATABASE crm", "USE crm", "CREATE TABLE store (id INT PRIMARY KEY, CONSTRAINT positive CHECK (id > 5))",
			"CREATE TABLE staff (store INT, CONSTRAINT fk_staff_store FOREIGN KEY (store) REFERENCES store (id))",
			"CREATE TRIGGER z_first BEFORE INSERT ON store FOR EACH ROW SET NEW.id = NEW.id + (SELECT COUNT(*) FROM sales.film)",
			"INSERT INTO store VALUES (10)", "CREATE DATABASE reports", "CREATE VIEW reports.films AS SELECT title FROM sales.film")
		before := s.dump("crm", "reports")
		for _, config := range []string{
			rules("sales.*=b", "crm.*=a"), rules("sales.*=one.{schema}_{table}", "crm.*=one.{schema}_{table}"), rules("sales.*=a", "crm.*=b"),
		} {
			s.move(config)
			s.wantDump(before, "crm", "reports")
			harness.Equal(t, s.proxy.Value(t, "SELECT COUNT(*) FROM reports.films"), "2")
			s.wantWorking()
		}
	})
}

func TestAMoveIsRefusedBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		s := newShop(t, flavor, oldRules)
		before := s.dump()
		s.proxy.Kill()
		refused := func(target harness.Endpoint, config, want string) {
			t.Helper()
			result := s.command(target, config).Run()
			harness.Equal(t, result.Code, 1)
			harness.Contains(t, result.Stderr, "nothing was moved", want)
		}
		refused(s.server.Endpoint, rules("sales.*=attic.one"), "would both be at attic.one")
		refused(s.server.Endpoint, rules("sales.*=attic.{table}_"+strings.Repeat("x", 52)), "too long a name")
		refused(harness.Shared(t, flavor).Endpoint, newRules, "check --target")

		s.server.Exec(t, "CREATE USER mover IDENTIFIED BY 'mover'", "GRANT SELECT ON *.* TO mover",
			"GRANT ALL ON archive.* TO mover", "GRANT ALL ON tableroute_move.* TO mover")
		refused(s.server.As("mover", "mover"), newRules, "all privileges on the schema attic")
		s.server.Exec(t, "GRANT ALL ON attic.* TO mover")
		refused(s.server.As("mover", "mover"), newRules, "keep their definers")

		s.server.Exec(t, "CREATE DATABASE attic", "CREATE TABLE attic.old_film (id INT)")
		refused(s.server.Endpoint, newRules, "attic.old_film, which exists")
		s.server.Exec(t, "DROP DATABASE attic", "ALTER TABLE archive.film RENAME COLUMN title TO name")
		refused(s.server.Endpoint, newRules, "the view archive.popular could not be created again")

		s.server.Exec(t, "ALTER TABLE archive.film RENAME COLUMN name TO title")
		s.restart(oldRules)
		s.wantDump(before)
	})
}

func TestAdoptedProgramsAndHistoriesFollow(t *testing.T) {
	t.Parallel()
	withHistory := func(schema string) string {
		return "[[sink.dispatchers]]\nmatcher = ['sales.*']\nhistory-table = '{table}_history'\ntarget-schema = '" + schema + "'"
	}
	server := harness.Shared(t, harness.MariaDB)
	s := shop{t, server, harness.Serve(t, server.Endpoint, withHistory("archive"))}
	s.proxy.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (id INT PRIMARY KEY)", "INSERT INTO sales.t VALUES (1), (2)",
		"DELETE FROM sales.t WHERE id = 1")
	server.Exec(t, "CREATE PROCEDURE archive.wipe() BEGIN CREATE TEMPORARY TABLE archive.scratch (id INT); DELETE FROM archive.t; END")
	s.proxy.Kill()
	s.proxy.StateDir = harness.Dir(t)
	harness.Tableroute(t, "check", "--adopt", "--config", s.proxy.ConfigFile, "--target", server.URL(), "--state-dir", s.proxy.StateDir).Output()

	s.command(server.Endpoint, withHistory("attic")).Output()
	harness.Serve(t, server.Endpoint, withHistory("attic"), "--state-dir", s.proxy.StateDir).Exec(t, "CALL sales.wipe()")
	harness.Equal(t, server.Tables(t), []string{"attic.t", "attic.t_history"})
	harness.Equal(t, server.Column(t, "SELECT id FROM attic.t_history ORDER BY id"), []string{"1", "2"})
}

func TestSequencesFollow(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.MariaDB, oldRules)
	s.proxy.Exec(t, "USE sales", "CREATE SEQUENCE ids", "CREATE TABLE tickets (id INT DEFAULT NEXTVAL(ids))", "INSERT INTO tickets VALUES ()")
	s.move(newRules)
	s.proxy.Exec(t, "INSERT INTO sales.tickets VALUES ()")
	harness.Equal(t, s.server.Value(t, "SELECT COUNT(DISTINCT id) FROM attic.old_tickets"), "2")
}

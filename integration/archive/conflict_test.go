package archive

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func conflictRule(table, function string) string {
	return fmt.Sprintf("[[sink.dispatchers]]\nmatcher = ['crm.%s']\ntarget-schema = 'everyone'\nconflict = "+
		"'%s(version)'\n", table, function)
}

const peopleDefinition = " (id INT PRIMARY KEY, version INT, name VARCHAR(9))"

func TestRacingOriginsEndAlikeInAnyOrder(t *testing.T) {
	t.Parallel()
	sources := []*harness.Server{startSource(t, harness.MariaDB), startSource(t, harness.MariaDB)}
	target := harness.Shared(t, harness.MariaDB)
	var conns []*harness.Conn
	for _, source := range sources {
		conns = append(conns, source.Connect(t, ""))
		conns[len(conns)-1].ExecAll("CREATE DATABASE crm", "CREATE TABLE crm.people"+peopleDefinition)
	}
	// Each order has a schema, a ledger and a status of its own. The last has both origins at once.
	orders := [][]string{{"a", "b"}, {"b", "a"}, {""}}
	var follow []func(origin string)
	for n := range orders {
		rule := fmt.Sprintf("[[sink.dispatchers]]\nmatcher = ['crm.*']\ntarget-schema = 'order%d'\nconflict = "+
			"'max(version)'\n", n)
		both := newJob(t, target.Endpoint, rule, sources...)
		follow = append(follow, func(origin string) {
			job := *both
			if origin != "" {
				source := sources[origin[0]-'a']
				job.config = harness.File(t, "one.toml", fmt.Sprintf("target = %q\n[[origins]]\nname = %q\nsource = %q\n%s",
					target.URL(), origin, source.URL(), rule))
			}
			job.succeeds(job.command("follow", "--until-caught-up", "--status-schema", fmt.Sprint("status", n)))
		})
		follow[n]("")
	}

	type write struct{ origin, version int }
	random, writes := rand.New(rand.NewPCG(3, 4)), map[int][]write{}
	for version := 1; version <= 300; version++ {
		id, origin := random.IntN(20), random.IntN(2)
		conns[origin].Exec("INSERT INTO crm.people (id, version, name) VALUES (?, ?, ?) "+
			"ON DUPLICATE KEY UPDATE version = VALUES(version)", id, version, string(rune('a'+origin)))
		writes[id] = append(writes[id], write{origin, version})
		if version%100 == 0 && version < 300 {
			conns[version/100-1].Exec("ALTER TABLE crm.people ADD note INT")
		}
	}
	for n, order := range orders {
		for _, origin := range order {
			follow[n](origin)
		}
		var winners, losers []string
		for id, list := range writes {
			last := list[len(list)-1]
			winners = append(winners, fmt.Sprintf("%d %d %c", id, last.version, 'a'+last.origin))
			// What comes second loses to any later write of the origin that came first.
			beaten := false
			for i := len(list) - 1; i >= 0 && n < 2; i-- {
				beaten = beaten || list[i].origin == n
				if beaten && list[i].origin != n {
					losers = append(losers, fmt.Sprintf("%s `id`=%d %d", order[1], id, list[i].version))
				}
			}
		}
		wantRows(t, target.Endpoint, fmt.Sprintf("SELECT id, version, name FROM order%d.people", n), winners...)
		if n < 2 {
			wantRows(t, target.Endpoint, fmt.Sprintf("SELECT origin, row_key, SUBSTRING_INDEX(SUBSTRING_INDEX(rejected_row, "+
				"'`version`=', -1), ',', 1) FROM status%d.apply_exceptions WHERE position LIKE 'binlog.%%'", n), losers...)
		}
	}
}

func TestConflictFunctionsAgainstLocalWrites(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB), harness.Shared(t, harness.MySQL)
	functions := map[string]string{"o": "old", "m": "max", "d": "max-delete-win"}
	rules, conn := "", source.Connect(t, "")
	conn.ExecAll("CREATE DATABASE crm", "USE crm")
	for table, function := range functions {
		rules += conflictRule(table, function)
		conn.ExecAll("CREATE TABLE "+table+peopleDefinition, "INSERT INTO "+table+" SELECT seq, 1, 'first' FROM seq_1_to_7")
	}
	job := newJob(t, target.Endpoint, rules, source)
	job.catchUp()
	for table := range functions {
		target.Exec(t, "USE everyone", "UPDATE "+table+" SET version = 5, name = 'local' WHERE id IN (2, 3, 5)",
			"DELETE FROM "+table+" WHERE id IN (6, 7)", "INSERT INTO "+table+" VALUES (8, 5, 'local'), (9, 5, 'local')")
		conn.ExecAll("UPDATE "+table+" SET version = IF(id = 3, 9, 2), name = 'remote' WHERE id IN (1, 2, 3, 6)",
			"DELETE FROM "+table+" WHERE id IN (4, 5, 7)", "INSERT INTO "+table+" VALUES (8, 2, 'remote'), (9, 9, 'remote')")
	}
	conn.Exec("TRUNCATE o")
	harness.Contains(t, job.catchUp(), "leaves the rows of everyone.o")

	wantRows(t, target.Endpoint, "SELECT id, name FROM everyone.o", "1 remote", "2 local", "3 local", "5 local",
		"8 local", "9 local")
	wantRows(t, target.Endpoint, "SELECT id, name FROM everyone.m",
		"1 remote", "2 local", "3 remote", "5 local", "6 remote", "8 local", "9 remote")
	wantRows(t, target.Endpoint, "SELECT id, name FROM everyone.d", "1 remote", "2 local", "3 remote", "8 local",
		"9 remote")
	wantRows(t, target.Endpoint, "SELECT source_table, operation, row_key, cause FROM tableroute.apply_exceptions",
		"o update `id`=2 DATA_IN_CONFLICT", "o update `id`=3 DATA_IN_CONFLICT", "o delete `id`=5 DATA_IN_CONFLICT",
		"o update `id`=6 ROW_DOES_NOT_EXIST", "o delete `id`=7 ROW_DOES_NOT_EXIST",
		"o insert `id`=8 ROW_ALREADY_EXISTS", "o insert `id`=9 ROW_ALREADY_EXISTS", "o truncate  TABLE_IS_SHARED",
		"m update `id`=2 DATA_IN_CONFLICT", "m delete `id`=5 DATA_IN_CONFLICT", "m delete `id`=7 ROW_DOES_NOT_EXIST",
		"m insert `id`=8 DATA_IN_CONFLICT",
		"d update `id`=2 DATA_IN_CONFLICT", "d update `id`=6 ROW_DOES_NOT_EXIST", "d delete `id`=7 ROW_DOES_NOT_EXIST",
		"d insert `id`=8 DATA_IN_CONFLICT")
}

package rewrite_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// scriptedTarget answers a statement by the latest rule whose text it holds, and with no rows if there is none.
type scriptedTarget struct {
	rules []answer
	asked []string
}

type answer struct {
	text string
	rows [][]string
	err  error
}

func (st *scriptedTarget) Query(sql string) ([][]string, error) {
	st.asked = append(st.asked, sql)
	for _, a := range slices.Backward(st.rules) {
		if strings.Contains(sql, a.text) {
			return a.rows, a.err
		}
	}
	return nil, nil
}

func (*scriptedTarget) InTransaction() bool { return false }

func (st *scriptedTarget) answer(text string, rows ...[]string) {
	st.rules = append(st.rules, answer{text: text, rows: rows})
}

func (st *scriptedTarget) refuse(text string, code uint16) {
	st.rules = append(st.rules, answer{text: text, err: mysql.NewError(code, "refused")})
}

// client is a live Session on a scripted target, with sales as its default schema.
type client struct {
	*rewrite.Session
	t      *testing.T
	target *scriptedTarget
}

// oneTarget sends two schemas to one and keeps the tables' names, so that they can clash.
var oneTarget = routing.Config{Rules: []routing.Rule{{Matcher: []string{"sales.*", "crm.*"}, TargetSchema: "archive"}}}

func connect(t *testing.T, rewriter *rewrite.Rewriter, version string) *client {
	t.Helper()
	target := &scriptedTarget{}
	target.answer("@@session.sql_mode", []string{"", "utf8mb4", "utf8mb4", "0"})
	c := &client{rewriter.NewSession(version, target), t, target}
	const utf8mb4 = 45
	if _, err := c.Login([]byte("sales"), utf8mb4); err != nil {
		t.Fatal(err)
	}
	if err := c.LoggedIn(); err != nil {
		t.Fatal(err)
	}
	target.asked = nil
	return c
}

// end routes a statement, ends its step with an outcome, and returns what was to be sent.
func (c *client) end(sql string, outcome error) string {
	c.t.Helper()
	step, err := c.Query([]byte(sql), false)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	sent := step.SQL.String()
	if err := step.Done(outcome); err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return sent
}

func (c *client) run(sql string) string { c.t.Helper(); return c.end(sql, nil) }

func (c *client) try(sql string) error {
	step, err := c.Query([]byte(sql), false)
	if err != nil {
		return err
	}
	return step.Done(nil)
}

func wantText(t *testing.T, got string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(got, fragment) {
			t.Errorf("%q is not in %q", fragment, got)
		}
	}
}

func TestTheModeIsAskedForOnlyWhenItMatters(t *testing.T) {
	c := connect(t, newRewriter(t, foldRules), "")
	c.run("SET sql_mode = @saved")
	c.run("SELECT 1 FROM t")
	if len(c.target.asked) > 0 {
		t.Errorf("it asked %q", c.target.asked)
	}
	c.target.answer("@@session.sql_mode", []string{"ANSI_QUOTES", "utf8mb4", "utf8mb4", "0"})
	wantText(t, c.run(`SELECT 1 FROM "t"`), "FROM `archive`.`sales_t`")
}

func TestAFailedLookUp(t *testing.T) {
	const afterStartTransaction = 3977
	c := connect(t, newRewriter(t, foldRules), "")
	c.run("SET sql_mode = @saved")
	c.target.refuse("SELECT", afterStartTransaction)
	wantText(t, c.run(`COMMIT /* " */`), "COMMIT")

	// Where the statement could run, it must not be read in a mode that is not known.
	c.target.refuse("SELECT", mysql.ER_QUERY_INTERRUPTED)
	if err := c.try(`DELETE FROM "t"`); !mysqlerr.HasCode(err, mysql.ER_QUERY_INTERRUPTED) {
		t.Errorf("got %v", err)
	}
}

func TestOwnershipFollowsTheOutcome(t *testing.T) {
	for name, test := range map[string]struct {
		outcome error
		taken   bool
	}{
		"success": {nil, true},
		"refusal": {mysql.NewDefaultError(mysql.ER_PARSE_ERROR), false},
		"unknown": {io.EOF, true},
	} {
		t.Run(name, func(t *testing.T) {
			c := connect(t, newRewriter(t, oneTarget), "")
			c.end("CREATE TABLE t (id INT)", test.outcome)
			if err := c.try("DELETE FROM crm.t"); errors.Is(err, routing.ErrTableRouteConflict) != test.taken {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestADiscardedStepClaimsNothing(t *testing.T) {
	c := connect(t, newRewriter(t, oneTarget), "")
	step, err := c.Query([]byte("CREATE TABLE t (id INT)"), false)
	if err != nil {
		t.Fatal(err)
	}
	if err := step.Discard(); err != nil {
		t.Fatal(err)
	}
	c.run("CREATE TABLE crm.t (id INT)")
}

func TestTryCachedTakesOnlyWhatNeedsNoWork(t *testing.T) {
	rewriter := newRewriter(t, oneTarget)
	c := connect(t, rewriter, "")
	try := func(sql string) (sent, rest string) {
		step, ok := c.TryCached([]byte(sql), true)
		if !ok {
			return "", ""
		}
		sent, rest = step.SQL.String(), string(step.Rest)
		if err := step.Done(nil); err != nil {
			t.Fatal(err)
		}
		return sent, rest
	}
	const write, routed = "DELETE FROM t WHERE id = 2", "DELETE FROM `archive`.`t` WHERE id = 2"
	if sent, _ := try(write); sent != "" {
		t.Errorf("a new shape gave %q", sent)
	}
	c.end(write, mysql.NewDefaultError(mysql.ER_NO_SUCH_TABLE))
	if sent, _ := try(write); sent != "" {
		t.Errorf("a table that is yet to be claimed gave %q", sent)
	}
	c.run(write)
	c.target.asked = nil
	if sent, rest := try(write + ";" + write + ";DROP TABLE t"); sent != routed+";"+routed || rest != "DROP TABLE t" {
		t.Errorf("got %q and %q", sent, rest)
	}
	if len(c.target.asked) > 0 {
		t.Errorf("it asked %q", c.target.asked)
	}
	other := connect(t, rewriter, "")
	other.run("DROP TABLE t")
	other.run("CREATE TABLE crm.t (id INT)")
	if sent, _ := try(write); sent != "" {
		t.Errorf("another source's table gave %q", sent)
	}
}

func TestAnalyzeChangesNothing(t *testing.T) {
	rules := oneTarget
	rules.EventFilters = []routing.EventFilter{{Matcher: []string{"sales.kept"}, IgnoreEvent: []string{"delete"}}}
	c := connect(t, newRewriter(t, rules), "")
	a, err := c.Analyze([]byte("INSERT INTO t SELECT 7 FROM crm.u JOIN crm.u x; USE crm"))
	if err != nil || a.Kind != "insert" || a.Shape != "INSERT INTO t SELECT ? FROM crm.u JOIN crm.u x" || a.Skipped ||
		!slices.Equal(a.Writes, []routing.Name{{Schema: "sales", Table: "t"}}) ||
		!slices.Equal(a.Reads, []routing.Name{{Schema: "crm", Table: "u"}}) {
		t.Errorf("got %+v, %v", a, err)
	}
	if a, err := c.Analyze([]byte("DELETE FROM kept")); err != nil || !a.Skipped {
		t.Errorf("got %+v, %v", a, err)
	}
	if a, err := c.Analyze([]byte("SELECT 1 FROM t, crm.t")); err != nil ||
		!errors.Is(a.Refusal, routing.ErrTableRouteConflict) {
		t.Errorf("got %+v, %v", a, err)
	}
	if _, err := c.Analyze([]byte("SHOW TABLES")); err != nil || len(c.target.asked) > 0 {
		t.Errorf("it asked %q: %v", c.target.asked, err)
	}
	c.run("CREATE TABLE crm.t (id INT)")
}

func TestAKeyWhoseNameIsTakenMeanwhileGetsAnother(t *testing.T) {
	rewriter := newRewriter(t, foldRules)
	first, second := connect(t, rewriter, ""), connect(t, rewriter, "")
	// The look-up of the table's indexes comes after the choice of a name, and before its claim.
	racer := &racingTarget{scriptedTarget: first.target, race: func() {
		second.run("CREATE TABLE crm.c (a INT, CONSTRAINT fk FOREIGN KEY (a) REFERENCES p (id))")
	}}
	first.Session = rewriter.NewSession("", racer)
	wantText(t, first.run("ALTER TABLE sales.c ADD CONSTRAINT fk FOREIGN KEY (a) REFERENCES p (id)"),
		"CONSTRAINT `sales_fk` FOREIGN", "ADD KEY `fk`(a)")
}

// racingTarget runs something once, during the first SHOW INDEX.
type racingTarget struct {
	*scriptedTarget
	race func()
}

func (r *racingTarget) Query(sql string) ([][]string, error) {
	if race := r.race; race != nil && strings.HasPrefix(sql, "SHOW INDEX") {
		r.race = nil
		race()
	}
	return r.scriptedTarget.Query(sql)
}

func TestTheSearchForAFreeNameEnds(t *testing.T) {
	inPlace := routing.Config{Rules: []routing.Rule{{Matcher: []string{"sales.*"}, TargetTable: "{table}_copy"}}}
	c := connect(t, newRewriter(t, inPlace), "")
	c.target.answer("REFERENTIAL_CONSTRAINTS", []string{"sales", "any name", "t"})
	err := c.try("CREATE TABLE t (a INT, CONSTRAINT fk FOREIGN KEY (a) REFERENCES p (id))")
	if !errors.Is(err, routing.ErrTableRouteConflict) {
		t.Errorf("got %v", err)
	}
}

func TestTiDBsJobsAndAnswersHaveSourceNames(t *testing.T) {
	c := connect(t, newRewriter(t, foldRules), "8.0.11-TiDB-v8.5.0")
	c.run("CREATE TABLE t (a INT)")
	c.target.answer("COLUMN_NAME", []string{"JOB_ID"}, []string{"DB_NAME"}, []string{"TABLE_NAME"}, []string{"QUERY"})
	c.target.answer("information_schema.DDL_JOBS", []string{"archive", "sales_t"}, []string{"archive", ""})
	wantText(t, c.run(`SELECT JOB_ID FROM information_schema.ddl_jobs WHERE DB_NAME = "sales" AND TABLE_NAME = "t"`),
		" DB_NAME = _utf8mb4'archive' AND TABLE_NAME = _utf8mb4'sales_t' LIMIT",
		"THEN _utf8mb4'sales'", "THEN _utf8mb4't'")
	wantText(t, c.run("SELECT JOB_ID FROM information_schema.ddl_jobs WHERE "+
		"QUERY = \"ALTER TABLE `t` ADD INDEX i (a)\""),
		"WHEN CAST(QUERY AS BINARY) = _utf8mb4'ALTER TABLE `archive`.`sales_t` ADD INDEX i (a)' "+
			"THEN _utf8mb4'ALTER TABLE `t` ADD INDEX i (a)'")

	for sql, at := range map[string]int{"SHOW TABLE t NEXT_ROW_ID": 0, "ADMIN CHECKSUM TABLE t": 0,
		"ADMIN SHOW DDL JOBS 5": 1} {
		step, err := c.Query([]byte(sql), false)
		if err != nil {
			t.Fatal(err)
		}
		cells := slices.Insert([][]byte{[]byte("1"), []byte("2")}, at, []byte("archive"), []byte("sales_t"))
		if !step.RestoresRows() || !step.RestoreRow(cells) || string(cells[at])+"."+string(cells[at+1]) != "sales.t" {
			t.Errorf("%s: got %q", sql, cells)
		}
		if err := step.Done(nil); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAdviceForTwoTablesWithOneTarget(t *testing.T) {
	rules := routing.Config{
		Rules: []routing.Rule{{Matcher: []string{"sales.*"}, TargetSchema: "archive", TargetTable: "all"}},
	}
	err := connect(t, newRewriter(t, rules), "").try("SELECT 1 FROM a, b")
	if err == nil || !strings.Contains(err.Error(), "add {table}") {
		t.Errorf("got %v", err)
	}
}

// A KILL QUERY is meant for the client's statement, even if it arrives during a look-up.
func TestAKillOfAnyLookUpEndsTheStatement(t *testing.T) {
	for _, sql := range []string{
		"DROP TABLE scratch",
		"DROP TABLE unowned",
		"TRUNCATE TABLE unowned",
		"RENAME TABLE scratch TO kept",
		"ALTER TABLE t ADD CONSTRAINT fk FOREIGN KEY (a) REFERENCES parent (id)",
		"CREATE DATABASE IF NOT EXISTS crm",
		"DROP DATABASE IF EXISTS sales",
		"SHOW TABLES",
		"SELECT object_name FROM performance_schema.metadata_locks",
	} {
		t.Run(sql, func(t *testing.T) {
			start := func() *client {
				c := connect(t, newRewriter(t, foldRules), "")
				c.target.answer("CAST(CONNECTION_ID()", []string{"7"})
				c.target.answer("character_set_server", []string{"utf8mb4", "utf8mb4_bin"})
				c.run("CREATE TEMPORARY TABLE scratch (id INT)")
				c.target.asked = nil
				return c
			}
			unharmed := start()
			_, err := unharmed.Query([]byte(sql), false)
			if err != nil || len(unharmed.target.asked) == 0 {
				t.Fatalf("it asked %q and got %v", unharmed.target.asked, err)
			}
			for _, lookUp := range unharmed.target.asked {
				c := start()
				c.target.refuse(lookUp, mysql.ER_QUERY_INTERRUPTED)
				if _, err := c.Query([]byte(sql), false); !mysqlerr.HasCode(err, mysql.ER_QUERY_INTERRUPTED) {
					t.Errorf("killed during %s: got %v", lookUp, err)
				}
			}
		})
	}
}

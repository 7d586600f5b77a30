package ledger

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/routing"
)

// checkRun runs tableroute check with rules in short form, and expects an exit code.
func checkRun(t *testing.T, code int, routes string, args ...string) harness.Result {
	t.Helper()
	for _, route := range strings.Fields(routes) {
		args = append(args, "--route", route)
	}
	result := harness.Tableroute(t, append([]string{"check"}, args...)...).Run()
	if result.Code != code {
		t.Fatalf("exit %d, want %d\n%s%s", result.Code, code, result.Stdout, result.Stderr)
	}
	return result
}

// checkAdopter runs check --adopt on one ledger.
type checkAdopter struct {
	t      *testing.T
	target harness.Endpoint
	dir    string
}

func (a checkAdopter) run(code int, routes string, args ...string) string {
	a.t.Helper()
	result := checkRun(a.t, code, routes, append(args, "--adopt", "--target", a.target.URL(), "--state-dir", a.dir)...)
	return result.Stdout + result.Stderr
}

func (a checkAdopter) open() *testLedger {
	return openTestLedger(a.t, routing.LedgerOptions{Dir: a.dir})
}

func (a checkAdopter) want(lines ...string) {
	a.t.Helper()
	ledger := a.open()
	defer ledger.Close()
	var got []string
	for _, e := range ledger.Entries() {
		got = append(got, strings.TrimSpace(fmt.Sprintln(e.Kind, e.Source, e.Target, e.Parent+map[bool]string{true: "view"}[e.View])))
	}
	for _, s := range ledger.Schemas() {
		got = append(got, fmt.Sprint("schema ", s.Source, " ", s.Targets, " ", s.Charset))
	}
	harness.Equal(a.t, strings.Join(got, "\n"), strings.Join(lines, "\n"))
}

func TestCheckSource(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		source, long := harness.Shared(t, flavor), strings.Repeat("x", 62)
		source.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE DATABASE hr",
			"CREATE TABLE sales.orders (id INT)", "CREATE TABLE crm.orders (id INT)", "CREATE VIEW hr.`é` AS SELECT 1")
		harness.Equal(t, checkRun(t, 0, "sales.*=archive.{schema}_{table} crm.*=archive sale.*=x", "--source", source.URL()).Stdout, `SOURCE        TARGET                RULE
crm.orders    archive.orders        2
hr.é          hr.é                  -
sales.orders  archive.sales_orders  1

note: rule 3 (sale.*) takes no table: it matches none that the source shows, or earlier rules take them all
OK: 3 rules, 3 source tables
`)

		source.Exec(t, "CREATE TABLE hr."+long+" (id INT)", "CREATE PROCEDURE sales.p() DO 1", "CREATE PROCEDURE crm.P() DO 1")
		const routes = "sales.*=archive crm.*=archive hr.x*=one.old_{table} hr.*=two"
		harness.Contains(t, checkRun(t, 1, routes, "--source", source.URL()).Stdout,
			"ErrTableRouteConflict: crm.orders and sales.orders both route to archive.orders (rules 1 and 2); add {schema} to target-table",
			"crm.P and sales.p both route to the procedure archive.p", "longer than 64 characters", "hr has several targets (one, two)")
		var report struct {
			Tables []struct {
				Source, Target struct{ Schema, Table string }
			}
			Problems []struct{ Kind string }
		}
		harness.Check(t, json.Unmarshal([]byte(checkRun(t, 1, routes, "--source", source.URL(), "--json").Stdout), &report))
		harness.Equal(t, fmt.Sprint(report.Problems, report.Tables[0]), "[{conflict} {invalid-name} {conflict} {ambiguous-schema}] {{crm orders} {archive orders}}")

		// What the filter skips cannot conflict.
		config := harness.File(t, "c.toml", "ambiguous-database-ddl = 'fan-out'\nfilter.rules = ['*.*', '!crm.*', '!hr.x*']")
		harness.Contains(t, checkRun(t, 0, routes, "--source", source.URL(), "--config", config).Stdout, "(filtered out)")

		refusal := checkRun(t, 1, routes, "--source", source.As(harness.User, "hunter2").URL()).Stderr
		harness.Contains(t, refusal, "source: cannot connect to mysql://"+harness.User+"@"+source.Addr, "1045")
		harness.Equal(t, strings.Contains(refusal, "hunter2"), false)
	})
}

var checkArchive = []string{
	"CREATE DATABASE archive CHARACTER SET latin1",
	"CREATE TABLE archive.orders (id INT PRIMARY KEY)",
	"CREATE TABLE archive.items (id INT, CONSTRAINT fk FOREIGN KEY (id) REFERENCES archive.orders (id))",
	"CREATE VIEW archive.v AS SELECT 1",
	"CREATE TRIGGER archive.tr BEFORE INSERT ON archive.orders FOR EACH ROW DO 1",
	"CREATE PROCEDURE archive.p() DO 1",
	"CREATE FUNCTION archive.f() RETURNS INT DETERMINISTIC RETURN 1",
	"CREATE EVENT archive.e ON SCHEDULE EVERY 1 YEAR DISABLE DO DO 1",
}

func TestCheckAdoptsAndReleasesEveryKind(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, checkArchive...)
		server.Exec(t, "CREATE USER blind IDENTIFIED BY 'p'", "CREATE USER narrow IDENTIFIED BY 'p'", "GRANT SELECT ON archive.v TO narrow")
		admin := checkAdopter{t, server.Endpoint, harness.Dir(t)}
		all := []string{
			"table sales.items archive.items", "table sales.orders archive.orders", "table sales.v archive.v view",
			"trigger sales.tr archive.tr orders", "procedure sales.p archive.p", "function sales.f archive.f", "event sales.e archive.e",
			"foreign key sales.fk archive.fk items", "schema sales [archive] latin1",
		}
		harness.Contains(t, admin.run(0, "sales.*=archive"), "adopted view sales.v at archive.v")
		admin.want(all...)
		harness.Equal(t, admin.run(0, "sales.*=archive"), "OK: 1 rule, 8 entries in the ledger\n")

		for _, user := range []string{"blind", "narrow"} {
			harness.Contains(t, checkAdopter{t, server.As(user, "p"), admin.dir}.run(0, "sales.*=archive"), "may not see the table archive.orders")
			admin.want(all...)
		}

		server.Exec(t, "ALTER TABLE archive.items DROP FOREIGN KEY fk", "DROP VIEW archive.v", "DROP TRIGGER archive.tr",
			"DROP PROCEDURE archive.p", "DROP FUNCTION archive.f", "DROP EVENT archive.e")
		admin.run(0, "sales.*=archive")
		admin.want(all[0], all[1], all[8])
		server.Exec(t, "DROP DATABASE archive")
		harness.Contains(t, admin.run(0, "sales.*=archive"), "released schema sales")
		admin.want()
	})
}

func TestCheckAdoptDoesNotGuess(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, checkArchive...)
	a := checkAdopter{t, server.Endpoint, harness.Dir(t)}
	const routes = "sales.*=archive crm.*=archive"
	harness.Contains(t, a.run(1, routes), "whose table archive.orders is (sales.orders or crm.orders); give --source")
	harness.Contains(t, a.run(1, "sales.*=archive s*.*=archive"), "whose table archive.orders is;")
	a.want()

	// The source, which here is the same server, tells.
	server.Exec(t, "CREATE DATABASE sales CHARACTER SET ascii", "CREATE DATABASE crm CHARACTER SET utf8mb4",
		"CREATE TABLE sales.orders (id INT)", "CREATE TABLE crm.items (id INT)", "CREATE PROCEDURE crm.p() DO 1")
	harness.Contains(t, a.run(0, routes, "--source", server.URL()), "no table of the source routes to archive.v")
	a.want("table crm.items archive.items", "table sales.orders archive.orders", "trigger sales.tr archive.tr orders",
		"procedure crm.p archive.p", "foreign key crm.fk archive.fk items", "schema crm [archive] utf8mb4", "schema sales [archive] ascii")
}

func TestCheckAdoptLeavesProductionAloneBesideAShadow(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, append(checkArchive, "CREATE TABLE archive.orders_shadow (id INT)")...)
	a := checkAdopter{t, server.Endpoint, harness.Dir(t)}
	a.run(0, "archive.*=*.{table}_shadow")
	a.want("table archive.orders archive.orders_shadow", "schema archive [archive] latin1")
}

func TestCheckAdoptsWhatAPartlyRoutedSchemaKeeps(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, "CREATE DATABASE archive CHARACTER SET latin1", "CREATE DATABASE sales", "CREATE DATABASE hr", "CREATE PROCEDURE sales.p() DO 1",
		"CREATE TABLE archive.orders (id INT)", "CREATE TABLE archive.notes (id INT)", "CREATE TABLE sales.items (id INT)", "CREATE TABLE hr.t (id INT)")
	a := checkAdopter{t, server.Endpoint, harness.Dir(t)}
	a.run(0, "sales.orders=archive")
	a.want("table archive.notes archive.notes", "table sales.orders archive.orders", "table sales.items sales.items", "procedure sales.p sales.p", "schema sales [archive sales] latin1")
}

func TestCheckAdoptFollowsAChangedRule(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, "CREATE DATABASE old CHARACTER SET latin1", "CREATE DATABASE archive", "CREATE TABLE old.orders (id INT, CONSTRAINT c CHECK (id > 0))")
	a := checkAdopter{t, server.Endpoint, harness.Dir(t)}
	a.run(0, "sales.*=old")

	const routes = "sales.*=archive crm.*=archive"
	_, rename, _ := strings.Cut(a.run(1, routes), "check --adopt: ")
	rename, _, _ = strings.Cut(rename, "\n")
	server.Exec(t, rename, "DROP DATABASE old")
	a.run(0, routes)
	a.want("table sales.orders archive.orders", "check constraint sales.c archive.c orders", "schema sales [archive] latin1")
}

func TestCheckAdoptSettlesAHandover(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, "CREATE DATABASE archive CHARACTER SET latin1", "CREATE TABLE archive.orders (id INT)", "CREATE TABLE archive.old (id INT)")
	a := checkAdopter{t, server.Endpoint, harness.Dir(t)}
	ledger := a.open()
	ledger.commit(ledgerClaim(ledgerSales, ledgerEntry("crm.fresh", "archive.fresh")))
	ledger.begin(routing.Change{Release: ledger.Entries(), Claim: []routing.Entry{ledgerCRM, ledgerEntry("sales.old", "archive.old")}})

	const routes = "sales.*=archive crm.*=archive"
	harness.Contains(t, a.run(1, routes), "a running tableroute holds it")
	harness.Check(t, ledger.Close())
	a.run(0, routes)
	a.want("table sales.old archive.old", "table crm.orders archive.orders", "schema crm [archive] latin1", "schema sales [archive] latin1")
}

func TestCheckComparesNamesAsTheTargetDoes(t *testing.T) {
	t.Parallel()
	source := harness.Shared(t, harness.MySQL)
	target := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--lower-case-table-names=1"}})
	source.Exec(t, "CREATE DATABASE Sales", "CREATE TABLE Sales.Orders (id INT)", "CREATE TABLE Sales.ORDERS (id INT)")
	const routes = "sales.*=Archive.T_{table}"
	checkRun(t, 0, routes, "--source", source.URL())
	harness.Contains(t, checkRun(t, 1, routes, "--source", source.URL(), "--target", target.URL()).Stdout, "Sales.ORDERS and Sales.Orders both route to")

	source.Exec(t, "DROP TABLE Sales.ORDERS", "ALTER DATABASE Sales CHARACTER SET latin1")
	target.Exec(t, "CREATE DATABASE Archive CHARACTER SET latin1", "CREATE TABLE Archive.T_Orders (id INT)",
		"CREATE TRIGGER Archive.Audit BEFORE INSERT ON Archive.T_Orders FOR EACH ROW DO 1")
	for _, args := range [][]string{nil, {"--source", source.URL()}} {
		a := checkAdopter{t, target.Endpoint, harness.Dir(t)}
		a.run(0, routes, args...)
		a.run(0, routes, args...)
		a.want("table sales.orders archive.t_orders", "trigger sales.audit archive.audit orders", "schema sales [archive] latin1")
	}
}

func TestCheckOverTLS(t *testing.T) {
	t.Parallel()
	certificates := harness.NewCertificates(t)
	secure := harness.Start(t, harness.MariaDB, harness.Options{TLS: certificates})
	secure.Exec(t, "CREATE USER strict IDENTIFIED BY 'p' REQUIRE X509")
	url := secure.As("strict", "p").URL() + "?tls-cert=" + certificates.Cert + "&tls-key=" + certificates.Key
	checkRun(t, 0, "", "--source", url)
	checkRun(t, 0, "", "--source", url+"&tls-ca="+certificates.CA)
	harness.Contains(t, checkRun(t, 1, "", "--source", url+"&tls-ca="+harness.NewCertificates(t).CA).Stderr, "certificate")
	harness.Contains(t, checkRun(t, 1, "", "--source", url+"&tls=disabled").Stderr, "1045")
	harness.Contains(t, checkRun(t, 1, "", "--source", harness.Shared(t, harness.MariaDB).URL()+"?tls=required").Stderr, "does not support TLS")
}

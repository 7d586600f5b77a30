package client

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

func open(t *testing.T, text string, options sqlconn.Options) (*sqlconn.Conn, error) {
	t.Helper()
	url, err := dburl.Parse(text)
	harness.Check(t, err)
	conn, err := sqlconn.Open(t.Context(), url, options)
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, err
}

func wantLogins(t *testing.T, server *harness.Server, user, password string) {
	t.Helper()
	for _, way := range []string{"?tls=disabled", "?tls=preferred", "?socket=" + server.Socket} {
		if server.Flavor != harness.MariaDB {
			server.Exec(t, "FLUSH PRIVILEGES") // empties the cache of caching_sha2_password
		}
		for range 2 {
			if _, err := open(t, server.As(user, password).URL()+way, sqlconn.Options{}); err != nil {
				t.Errorf("%s%s: %v", user, way, err)
			}
		}
		if _, err := open(t, server.As(user, "wrong").URL()+way, sqlconn.Options{}); !mysqlerr.HasCode(err, 1045) {
			t.Errorf("%s%s with a wrong password: %v", user, way, err)
		}
	}
}

func TestLoginsOnMySQL(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MySQL, harness.Options{Args: []string{"--mysql-native-password=ON"}})
	for _, plugin := range []string{"caching_sha2_password", "sha256_password", "mysql_native_password"} {
		server.Exec(t, "CREATE USER "+plugin+" IDENTIFIED WITH "+plugin+" BY 'a long and rather secret password'",
			"CREATE USER no_"+plugin+" IDENTIFIED WITH "+plugin)
		wantLogins(t, server, plugin, "a long and rather secret password")
		wantLogins(t, server, "no_"+plugin, "")
	}
}

func TestLoginsOnMariaDB(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--plugin-load-add=auth_ed25519"}})
	server.Exec(t, "CREATE USER two IDENTIFIED VIA ed25519 USING PASSWORD('first') "+
		"OR mysql_native_password USING PASSWORD('second')")
	wantLogins(t, server, "two", "first")
	wantLogins(t, server, "two", "second")
}

func TestGlobalSettingsChangeNothing(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (n INT(3) ZEROFILL, s TEXT)",
			"INSERT INTO d.t VALUES (1, ''), (2, NULL)")
		admin := server.Connect(t, "")
		admin.Exec("SET GLOBAL sql_select_limit = 1, GLOBAL autocommit = 0")
		defer admin.Exec("SET GLOBAL sql_select_limit = DEFAULT, GLOBAL autocommit = 1")

		conn, err := open(t, server.URL(), sqlconn.Options{Scripts: true})
		harness.Check(t, err)
		var numbers []string
		var nulls []bool
		for row, err := range conn.Rows(t.Context(), "SELECT * FROM d.t") {
			harness.Check(t, err)
			numbers, nulls = append(numbers, string(row[0])), append(nulls, row[1] == nil)
		}
		harness.Equal(t, numbers, []string{"001", "002"})
		harness.Equal(t, nulls, []bool{false, true})

		results, err := conn.Script(t.Context(), []byte("UPDATE d.t SET n = n + 1; SELECT 1; DELETE FROM d.none; DO 1"))
		harness.Equal(t, results, []sqlconn.Result{{AffectedRows: 2, Info: "Rows matched: 2  Changed: 2  Warnings: 0"}, {}})
		harness.Equal(t, []bool{mysqlerr.IsNoTable(err), conn.Lost(), conn.InTransaction()}, []bool{true, false, false})
	})
}

func TestAStatementEndsWithItsContext(t *testing.T) {
	t.Parallel()
	conn, err := open(t, harness.Shared(t, harness.MariaDB).URL(), sqlconn.Options{})
	harness.Check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if err := conn.Exec(ctx, "DO SLEEP(100)"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

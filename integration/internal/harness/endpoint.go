package harness

import (
	"context"
	"database/sql"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// Endpoint is somewhere to log in: a server, or a proxy or cutter in front of one.
type Endpoint struct {
	Addr, User, Password string
	Flavor               Flavor // whose client programs to use
}

// As returns the endpoint with another account.
func (e Endpoint) As(user, password string) Endpoint {
	e.User, e.Password = user, password
	return e
}

// Using returns the endpoint with another flavor's client programs.
func (e Endpoint) Using(flavor Flavor) Endpoint {
	e.Flavor = flavor
	return e
}

// Host returns the host of Addr.
func (e Endpoint) Host() string {
	host, _, _ := net.SplitHostPort(e.Addr)
	return host
}

// Port returns the port of Addr.
func (e Endpoint) Port() string {
	_, port, _ := net.SplitHostPort(e.Addr)
	return port
}

// URL returns mysql://user:password@host:port.
func (e Endpoint) URL() string {
	return (&url.URL{Scheme: "mysql", User: url.UserPassword(e.User, e.Password), Host: e.Addr}).String()
}

// DB opens a go-sql-driver pool. options is the end of a DSN: "", "sales" or "sales?multiStatements=true".
func (e Endpoint) DB(t T, options string) *sql.DB {
	t.Helper()
	db, err := open(e.User + ":" + e.Password + "@tcp(" + e.Addr + ")/" + options)
	Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func open(dsn string) (*sql.DB, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// Dial logs in with one connection, which is never silently replaced. options is as for DB.
func (e Endpoint) Dial(t T, options string) (*Conn, error) {
	t.Helper()
	db := e.DB(t, options)
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{SQL: conn, db: db, t: t}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	t.Cleanup(c.Close)
	return c, nil
}

// Connect is Dial for a login that must succeed.
func (e Endpoint) Connect(t T, options string) *Conn {
	t.Helper()
	c, err := e.Dial(t, options)
	if err != nil {
		t.Fatalf("logging in to %s: %v", e.Addr, err)
	}
	return c
}

// Exec runs statements in order on a new connection. Each must succeed.
func (e Endpoint) Exec(t T, statements ...string) {
	t.Helper()
	c := e.Connect(t, "")
	defer c.Close()
	for _, statement := range statements {
		c.Exec(statement)
	}
}

// Rows is Conn.Rows on a new connection.
func (e Endpoint) Rows(t T, query string, args ...any) [][]string {
	t.Helper()
	c := e.Connect(t, "")
	defer c.Close()
	return c.Rows(query, args...)
}

// Column is Conn.Column on a new connection.
func (e Endpoint) Column(t T, query string, args ...any) []string {
	t.Helper()
	return firstColumn(e.Rows(t, query, args...))
}

// Value is Conn.Value on a new connection.
func (e Endpoint) Value(t T, query string, args ...any) string {
	t.Helper()
	return onlyValue(t, query, e.Rows(t, query, args...))
}

// IsQueued reports whether a statement that is like a pattern waits for a metadata lock.
func (e Endpoint) IsQueued(t T, like string) bool {
	t.Helper()
	return e.Value(t, "SELECT COUNT(*) FROM information_schema.processlist "+
		"WHERE state LIKE '%metadata lock' AND info LIKE ?", like) != "0"
}

// AwaitQueued waits until a statement that starts with a verb waits for a metadata lock.
func (e Endpoint) AwaitQueued(t T, verb string) {
	t.Helper()
	Eventually(t, "the "+verb+" to wait", func() bool { return e.IsQueued(t, verb+"%") })
}

// Tables lists every table and view outside the server's own schemas, as sorted "schema.table".
func (e Endpoint) Tables(t T) []string {
	t.Helper()
	tables := e.Column(t, "SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables "+
		"WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')")
	slices.Sort(tables)
	return tables
}

// Checksum returns CHECKSUM TABLE of "schema.table", which must exist.
func (e Endpoint) Checksum(t T, name string) string {
	t.Helper()
	schema, table, _ := strings.Cut(name, ".")
	sum := e.Rows(t, "CHECKSUM TABLE "+sqltext.Qualified(schema, table))[0][1]
	if sum == Null {
		t.Fatalf("%s is not a table on %s", name, e.Addr)
	}
	return sum
}

// Client prepares one of the flavor's client programs ("mysql", "mysqldump", …) to log in here.
func (e Endpoint) Client(t T, program string, args ...string) *Cmd {
	t.Helper()
	login := []string{"--no-defaults", "--protocol=TCP", "--host=" + e.Host(), "--port=" + e.Port(), "--user=" + e.User}
	return Command(t, e.Flavor.Program(t, program), append(login, args...)...).Setenv("MYSQL_PWD", e.Password)
}

// Sysbench prepares sysbench to log in here. Its schema is sbtest unless args give --mysql-db.
func (e Endpoint) Sysbench(t T, args ...string) *Cmd {
	t.Helper()
	login := []string{
		"--db-driver=mysql", "--mysql-host=" + e.Host(), "--mysql-port=" + e.Port(),
		"--mysql-user=" + e.User, "--mysql-password=" + e.Password,
	}
	return Command(t, Tool(t, "sysbench"), append(login, args...)...)
}

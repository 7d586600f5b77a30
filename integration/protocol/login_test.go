package protocol

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// serveVia starts a proxy whose way to the server has the given URL options.
func serveVia(t *testing.T, server *harness.Server, options string, args ...string) *harness.Proxy {
	t.Helper()
	target := server.Endpoint
	target.Addr = "mysql://" + server.Addr + "?" + options
	return harness.Serve(t, target, "", args...)
}

type connectionInfo struct {
	User, Schema, State string
	ClientTLS           bool `json:"client_tls"`
	TargetTLS           bool `json:"target_tls"`
}

func openConnections(t *testing.T, proxy *harness.Proxy) (infos []connectionInfo) {
	t.Helper()
	_, page := proxy.Get(t, "/connections")
	harness.Check(t, json.Unmarshal([]byte(page), &infos))
	return infos
}

const cipherQuery = "SHOW SESSION STATUS LIKE 'Ssl_cipher'"

func targetLegIsTLS(conn *harness.Conn) bool { return conn.Rows(cipherQuery)[0][1] != "" }

func TestEveryPairOfLegsLogsInWithAColdCache(t *testing.T) {
	const password = "longer than the twenty bytes of a nonce"
	plugins := []string{"caching_sha2_password", "sha256_password", "mysql_native_password"}
	server := harness.Start(t, harness.MySQL, harness.Options{Args: []string{"--mysql-native-password=ON"}})
	admin := server.Connect(t, "")
	for _, plugin := range plugins {
		admin.Exec(fmt.Sprintf("CREATE USER %s IDENTIFIED WITH %[1]s BY '%s'", plugin, password))
		admin.Exec(fmt.Sprintf("CREATE USER no_%s IDENTIFIED WITH %[1]s", plugin))
	}
	proxies := map[bool]*harness.Proxy{false: serveVia(t, server, "tls=disabled"), true: serveVia(t, server, "tls=required", "--lend-identity", "tls")}
	for targetTLS, proxy := range proxies {
		for clientTLS, options := range map[bool][2]string{false: {"?tls=false", "--ssl-mode=DISABLED"}, true: {"?tls=skip-verify", "--ssl-mode=REQUIRED"}} {
			for _, plugin := range plugins {
				t.Run(fmt.Sprintf("client TLS %t/target TLS %t/%s", clientTLS, targetTLS, plugin), func(t *testing.T) {
					account := proxy.As(plugin, password)
					admin.Exec("FLUSH PRIVILEGES")
					_, err := proxy.As(plugin, "wrong").Dial(t, options[0])
					harness.WantError(t, err, 1045, "Access denied for user '"+plugin)
					harness.Equal(t, targetLegIsTLS(account.Connect(t, options[0])), targetTLS)
					account.Connect(t, options[0]) // now with a warm cache
					proxy.As("no_"+plugin, "").Connect(t, options[0])
					for _, first := range plugins[:2] {
						admin.Exec("FLUSH PRIVILEGES")
						client := account.Client(t, "mysql", options[1], "--get-server-public-key", "--default-auth="+first, "-Ne", "SELECT CURRENT_USER()")
						harness.Equal(t, client.Output(), plugin+"@%\n")
					}
				})
			}
		}
	}

	admin.Exec("FLUSH PRIVILEGES")
	pinned := []string{"--ssl-mode=DISABLED", "--server-public-key-path=" + filepath.Join(server.DataDir, "public_key.pem"), "-e", "DO 1"}
	harness.Contains(t, proxies[true].Client(t, "mysql", pinned...).Run().Stderr, "ErrPasswordExchange")
	proxies[false].Client(t, "mysql", pinned...).Output()
	for _, proxy := range proxies {
		if strings.Contains(proxy.Logs(), password) {
			t.Error("a password is in the log")
		}
	}
}

// No stock command-line client changes user, so this one is spelled out: it is a plain client, and the target leg has TLS.
func TestChangeUserCarriesAPasswordAcrossLegs(t *testing.T) {
	server := harness.Shared(t, harness.MySQL)
	createRawUser(t, server)
	proxy := serveVia(t, server, "tls=required", "--lend-identity", "tls", "--route", protocolRoute)
	proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item SELECT 'routed' AS name")
	changeUser := func(password string) (*rawClient, []byte) {
		server.Exec(t, "FLUSH PRIVILEGES")
		c := rawConnect(t, proxy.Addr, rawBasic)
		c.start(rawJoin("\x11", harness.User, "\x00\x00shop\x00\x2d\x00mysql_native_password\x00"))
		_, nonce, _ := bytes.Cut(c.read(), []byte("caching_sha2_password\x00"))
		c.write(mysql.CalcCachingSha2Password(nonce[:20], []byte(password)))
		harness.Equal(t, string(c.read()), "\x01\x04")
		c.write([]byte{2})
		block, _ := pem.Decode(c.read()[1:])
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		harness.Check(t, err)
		encrypted, err := mysql.EncryptPassword(password, nonce[:20], key.(*rsa.PublicKey))
		harness.Check(t, err)
		c.write(encrypted)
		return c, c.read()
	}
	c, verdict := changeUser(harness.Password)
	c.wantOK(verdict)
	harness.Contains(t, string(bytes.Join(c.query("SELECT CONCAT(CURRENT_USER(), ' ', name) FROM item"), nil)), harness.User+"@% routed")
	c, verdict = changeUser("wrong")
	harness.Contains(t, string(verdict), "Access denied")
	c.awaitClose()
}

// auth_socket is the only plugin in a stock server that can be a second factor.
func TestASecondFactor(t *testing.T) {
	system, err := user.Current()
	harness.Check(t, err)
	server := harness.Start(t, harness.MySQL, harness.Options{Args: []string{"--plugin-load-add=auth_socket.so"}})
	for name, owner := range map[string]string{"passes": system.Username, "fails": "somebody else"} {
		server.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'first' AND IDENTIFIED WITH auth_socket AS '%s'", name, owner))
	}
	behindSocket := server.Endpoint
	behindSocket.Addr = server.Socket
	proxy := harness.Serve(t, behindSocket, "", "--lend-identity", "socket")
	harness.Equal(t, proxy.As("passes", "first").Client(t, "mysql", "-Ne", "SELECT CURRENT_USER()").Output(), "passes@%\n")
	harness.Contains(t, proxy.As("fails", "first").Client(t, "mysql", "-e", "DO 1").Run().Stderr, "Access denied")
}

func TestStockClientsLogInWithTheirDefaults(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := harness.Serve(t, server.Endpoint, "", "--route", protocolRoute)
		proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item (id INT)", "INSERT INTO shop.item VALUES (7)")
		for _, client := range []harness.Flavor{harness.MySQL, harness.MariaDB} {
			server.Exec(t, "FLUSH PRIVILEGES")
			harness.Equal(t, proxy.Using(client).Client(t, "mysql", "shop", "-Ne", "SELECT id FROM item").Output(), "7\n")
		}
		_, err := proxy.Dial(t, "missing")
		harness.WantError(t, err, 1049, "'missing'")
		_, err = proxy.As(harness.User, "wrong").Dial(t, "shop")
		harness.WantError(t, err, 1045)
		harness.Equal(t, targetLegIsTLS(proxy.Connect(t, "")), false)
		harness.Equal(t, targetLegIsTLS(proxy.Connect(t, "?tls=skip-verify")), flavor != harness.MariaDB)
	})
}

func TestAnExpiredPasswordCanBeChanged(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, "CREATE USER late IDENTIFIED BY 'old' PASSWORD EXPIRE")
		proxy := harness.Serve(t, server.Endpoint, "", "--route", protocolRoute)
		change := "ALTER USER USER() IDENTIFIED BY 'new'"
		if flavor == harness.MariaDB {
			change = "SET PASSWORD = PASSWORD('new')"
		}
		proxy.As("late", "old").Client(t, "mysql", "--connect-expired-password", "-e", change).Output()
		proxy.As("late", "new").Connect(t, "")
	})
}

func TestMariaDBsOwnPluginLogsIn(t *testing.T) {
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--plugin-load-add=auth_ed25519"}})
	server.Exec(t, "CREATE USER two IDENTIFIED VIA mysql_native_password USING PASSWORD('first') OR ed25519 USING PASSWORD('second')")
	proxy := harness.Serve(t, server.Endpoint, "")
	for _, password := range []string{"first", "second"} {
		harness.Equal(t, proxy.As("two", password).Client(t, "mysql", "-Ne", "SELECT CURRENT_USER()").Output(), "two@%\n")
	}
}

func TestCertificatesOnBothLegs(t *testing.T) {
	ours, theirs := harness.NewCertificates(t), harness.NewCertificates(t)
	server := harness.Start(t, harness.MySQL, harness.Options{TLS: theirs})
	server.Exec(t, "CREATE USER holder REQUIRE X509")
	verified := func(proxy *harness.Proxy, ca string, args ...string) harness.Result {
		return proxy.Client(t, "mysql", append(args, "--ssl-mode=VERIFY_IDENTITY", "--ssl-ca="+ca, "-e", "DO 1")...).Run()
	}

	t.Run("self-signed, kept and private", func(t *testing.T) {
		proxy := harness.Serve(t, server.Endpoint, "")
		first, err := os.ReadFile(filepath.Join(proxy.StateDir, "server-cert.pem"))
		harness.Check(t, err)
		proxy.Restart(t)
		harness.Equal(t, verified(proxy, harness.File(t, "pinned.pem", string(first))).Code, 0)
		files, err := os.ReadDir(proxy.StateDir)
		harness.Check(t, err)
		for _, file := range files {
			if info, err := file.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s is not private: %v, %v", file.Name(), info, err)
			}
		}
	})
	t.Run("own, required and reloaded", func(t *testing.T) {
		config := func(c *harness.Certificates) string {
			return fmt.Sprintf("[tls]\nmode = 'required'\ncert = '%s'\nkey = '%s'", c.Cert, c.Key)
		}
		proxy := harness.Serve(t, server.Endpoint, config(ours))
		_, err := proxy.Dial(t, "")
		harness.WantError(t, err, 1105, "ErrTLSRequired")
		open := proxy.Connect(t, "?tls=skip-verify")
		proxy.Reload(t, config(&harness.Certificates{Cert: theirs.Cert, Key: ours.Key}))
		proxy.WaitForLog(t, "reload failed")
		harness.Equal(t, verified(proxy, ours.CA).Code, 0)
		proxy.Reload(t, config(theirs))
		proxy.WaitForLog(t, "reloaded")
		harness.Equal(t, [2]int{verified(proxy, ours.CA).Code, verified(proxy, theirs.CA).Code}, [2]int{1, 0})
		open.Exec("DO 1")
	})
	t.Run("clients' certificates", func(t *testing.T) {
		proxy := harness.Serve(t, server.Endpoint, "", "--tls-cert", ours.Cert, "--tls-key", ours.Key, "--tls-client-ca", ours.CA)
		harness.Equal(t, verified(proxy, ours.CA, "--ssl-cert="+ours.Cert, "--ssl-key="+ours.Key).Code, 0)
		harness.Equal(t, verified(proxy, ours.CA, "--ssl-cert="+theirs.Cert, "--ssl-key="+theirs.Key).Code, 1)
		harness.Equal(t, verified(proxy, ours.CA).Code, 1)
		_, err := proxy.Dial(t, "")
		harness.WantError(t, err, 1105, "ErrTLSRequired")
	})
	t.Run("the target's certificate", func(t *testing.T) {
		proxy := serveVia(t, server, "tls-ca="+theirs.CA)
		harness.Equal(t, targetLegIsTLS(proxy.Connect(t, "?tls=skip-verify")), true)
		_, err := proxy.Dial(t, "")
		harness.WantError(t, err, 1105, "ErrTLSRequired", "--lend-identity tls")
		_, err = serveVia(t, server, "tls-ca="+ours.CA).Dial(t, "?tls=skip-verify")
		harness.WantError(t, err, 1105, "ErrTargetUnavailable", server.Addr, "certificate")
		_, err = serveVia(t, harness.Shared(t, harness.MariaDB), "tls=required").Dial(t, "?tls=skip-verify")
		harness.WantError(t, err, 1105, "ErrTargetUnavailable", "does not offer TLS")
	})
	t.Run("the proxy's certificate is lent only on request", func(t *testing.T) {
		options := "tls-cert=" + theirs.Cert + "&tls-key=" + theirs.Key
		wantRefusedStart(t, "mysql://"+server.Addr+"?"+options, "--lend-identity certificate")
		serveVia(t, server, options, "--lend-identity", "certificate").As("holder", "").Connect(t, "?tls=skip-verify")
	})
}

func wantRefusedStart(t *testing.T, target, hint string) {
	t.Helper()
	result := harness.Tableroute(t, "serve", "--listen", harness.FreeAddr(t), "--target", target, "--state-dir", harness.Dir(t)).Run()
	harness.Equal(t, result.Code, 2)
	harness.Contains(t, result.Stderr, hint)
}

func TestUnixSocketsOnEitherLeg(t *testing.T) {
	server := harness.Shared(t, harness.MySQL)
	wantRefusedStart(t, server.Socket, "--lend-identity socket")
	behindSocket := server.Endpoint
	behindSocket.Addr = server.Socket
	proxy := harness.Serve(t, behindSocket, "", "--lend-identity", "socket")
	for _, options := range []string{"", "?tls=skip-verify"} {
		server.Exec(t, "FLUSH PRIVILEGES")
		harness.Equal(t, proxy.Connect(t, options).Value("SELECT USER()"), harness.User+"@localhost")
	}

	socket := filepath.Join(harness.Dir(t), "proxy.sock")
	for range 2 { // the second start finds the socket of a killed process
		process := harness.Tableroute(t, "serve", "--listen", socket, "--target", server.Addr, "--state-dir", harness.Dir(t), "--tls-mode", "required").Start()
		process.WaitForLog(t, "listening")
		server.Exec(t, "FLUSH PRIVILEGES")
		client := server.Client(t, "mysql", "--protocol=SOCKET", "--host=localhost", "--socket="+socket, "--ssl-mode=DISABLED", "-Ne", "SELECT USER()")
		harness.Equal(t, client.Output(), harness.User+"@127.0.0.1\n")
		process.Kill()
	}
}

// The server blocks an address for handshakes that break off, and it reports each as one of these errors.
func TestHealthChecksLeaveNoBrokenHandshakes(t *testing.T) {
	server := harness.Start(t, harness.MySQL, harness.Options{Args: []string{"--performance-schema=ON"}})
	admin := server.Connect(t, "")
	raised := func(names string) string {
		return admin.Value("SELECT SUM(sum_error_raised) FROM performance_schema.events_errors_summary_global_by_error WHERE error_name REGEXP ?", names)
	}
	const broken = "^ER_(HANDSHAKE_ERROR|NET_READ_ERROR|NET_READ_INTERRUPTED|NET_PACKETS_OUT_OF_ORDER)$"
	_ = rawGreeted(t, server.Addr).conn.Close()
	harness.Eventually(t, "a direct check counts as a broken handshake", func() bool { return raised(broken) != "0" })
	harness.Eventually(t, "it has ended", func() bool { return len(admin.Rows("SHOW PROCESSLIST")) == 1 })
	before := raised(broken)

	proxy := harness.Serve(t, server.Endpoint, "", "--login-timeout", "2s") // which is checked once as it starts
	silent := rawGreeted(t, proxy.Addr)
	for range 5 {
		conn, err := net.Dial("tcp", proxy.Addr)
		harness.Check(t, err)
		_ = conn.Close()
		_ = rawGreeted(t, proxy.Addr).conn.Close()
		rawGreeted(t, proxy.Addr).writeBytes("GET / HTTP/1.0\r\n\r\n")
	}
	proxy.Get(t, "/readyz")
	silent.awaitClose()
	proxy.WaitForLog(t, "the login timed out")
	harness.Eventually(t, "the server has seen off the direct check and the proxy's 18", func() bool {
		aborted, _ := strconv.Atoi(admin.Rows("SHOW GLOBAL STATUS LIKE 'Aborted_connects'")[0][1])
		return aborted >= 19 && len(admin.Rows("SHOW PROCESSLIST")) == 1
	})
	harness.Equal(t, raised(broken), before)
}

func TestConnectionLimit(t *testing.T) {
	proxy := harness.Serve(t, harness.Shared(t, harness.MySQL).Endpoint, "", "--max-connections", "2")
	harness.Eventually(t, "the start-up check has ended", func() bool { return proxy.Metric(t, "tableroute_connections_ended_total") == 1 })
	first, second := proxy.Connect(t, ""), proxy.Connect(t, "")
	_, err := proxy.Dial(t, "")
	harness.WantError(t, err, 1105, "ErrTooManyConnections", "--max-connections")
	first.Close()
	harness.Eventually(t, "there is room", func() bool { return proxy.Metric(t, "tableroute_connections") == 1 })
	proxy.Connect(t, "")
	second.Exec("DO 1")
}

func TestADeadTargetIsNamed(t *testing.T) {
	nowhere := harness.Endpoint{Addr: harness.FreeAddr(t), User: "anyone", Flavor: harness.MySQL}
	proxy := harness.Serve(t, nowhere, "")
	_, err := proxy.Dial(t, "")
	harness.WantError(t, err, 1105, "tableroute: ErrTargetUnavailable: cannot connect to "+nowhere.Addr)
	for _, client := range []harness.Flavor{harness.MySQL, harness.MariaDB} {
		harness.Contains(t, proxy.Using(client).Client(t, "mysql").Run().Stderr, "tableroute: ErrTargetUnavailable", nowhere.Addr)
	}
	status, page := proxy.Get(t, "/readyz")
	harness.Equal(t, status, 503)
	harness.Contains(t, page, nowhere.Addr)
	status, _ = proxy.Get(t, "/healthz")
	harness.Equal(t, status, 200)
}

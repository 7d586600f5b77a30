package ledger

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const (
	randomConnections = 8
	unknownColumn     = 1054
)

// randomLoad sends DDL and DML to two schemas that share a target. Each source's tables have a column of
// the source's name, which its statements use, so one that strays fails with "unknown column".
type randomLoad struct {
	t      *testing.T
	server *harness.Server
	proxy  *harness.Proxy
	left   atomic.Int64
	ids    [randomConnections]atomic.Value // of each connection, at the server

	mu        sync.Mutex
	succeeded map[string]int // by verb
	restart   sync.RWMutex
}

func TestNoStatementStraysUnderRandomLoad(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		load := &randomLoad{t: t, server: server, proxy: ledgerServe(t, server), succeeded: map[string]int{}}
		load.left.Store(int64(harness.Scale(1200, 200_000)))
		var running sync.WaitGroup
		for i := range randomConnections {
			running.Go(func() { load.run(i) })
		}
		running.Wait()
		t.Log("statements that succeeded:", load.succeeded)
		for _, verb := range []string{"CREATE", "DROP", "INSERT"} {
			if load.succeeded[verb] == 0 {
				t.Errorf("no %s succeeded", verb)
			}
		}
		awaitLastStatements(t, server)
		ledgerWantTrueOwners(t, server, load.proxy)
	})
}

// run is one client, which connects again whenever it is cut off.
func (l *randomLoad) run(client int) {
	random := rand.New(rand.NewPCG(15, uint64(client)))
	for l.left.Load() > 0 && !l.t.Failed() {
		l.restart.RLock()
		conn, err := l.proxy.Dial(l.t, "")
		l.restart.RUnlock()
		if err != nil {
			l.left.Add(-1)
			continue
		}
		if rows, err := conn.TryRows("SELECT CONNECTION_ID()"); err == nil {
			l.ids[client].Store(rows[0][0])
		}
		for alive := true; alive && l.left.Load() > 0; {
			alive = l.act(conn, random)
		}
		conn.Close()
	}
}

func (l *randomLoad) act(conn *harness.Conn, random *rand.Rand) (alive bool) {
	switch luck := random.IntN(1000); {
	case luck < 1:
		l.restart.Lock()
		defer l.restart.Unlock()
		l.proxy.Restart(l.t)
		return false
	case luck < 15:
		victim := l.ids[random.IntN(randomConnections)].Load()
		return victim == nil || l.send(conn, fmt.Sprint([]string{"KILL ", "KILL QUERY "}[random.IntN(2)], victim))
	case luck < 30:
		schema := []string{"sales", "crm"}[random.IntN(2)]
		return l.send(conn, "DROP DATABASE IF EXISTS "+schema, "CREATE DATABASE IF NOT EXISTS "+schema)
	case luck < 130:
		return l.send(conn, "BEGIN", randomDML(random), randomDML(random), "DO SLEEP(0.002)", "COMMIT")
	case luck < 550:
		return l.send(conn, randomDDL(random))
	}
	return l.send(conn, randomDML(random))
}

func (l *randomLoad) send(conn *harness.Conn, statements ...string) (alive bool) {
	for _, statement := range statements {
		l.left.Add(-1)
		var verb string
		_, _ = fmt.Sscan(statement, &verb)
		switch err := conn.Try(statement); {
		case err == nil:
			l.mu.Lock()
			l.succeeded[verb]++
			l.mu.Unlock()
		case harness.ErrorCode(err) == unknownColumn:
			l.t.Errorf("%s reached another source's table: %v", statement, err)
		case harness.ErrorCode(err) == 0:
			return false
		}
	}
	return true
}

func randomDML(random *rand.Rand) string {
	forms := []string{
		"INSERT INTO %[1]s.t%[2]d (%[1]s) VALUES (1)", "UPDATE %[1]s.t%[2]d SET %[1]s = 2",
		"DELETE FROM %[1]s.t%[2]d WHERE %[1]s > 0", "SELECT %[1]s FROM %[1]s.t%[2]d",
	}
	return fmt.Sprintf(forms[random.IntN(len(forms))], []string{"sales",
		"crm"}[random.IntN(2)], random.IntN(ledgerNames))
}

func randomDDL(random *rand.Rand) string {
	forms := []string{
		"CREATE TABLE %[1]s.t%[3]d (%[1]s INT) COMMENT '%[1]s'",
		"CREATE TABLE IF NOT EXISTS %[1]s.t%[3]d (%[1]s INT) COMMENT '%[1]s'",
		"CREATE TABLE IF NOT EXISTS %[1]s.t%[3]d (%[1]s INT) COMMENT '%[1]s'",
		"DROP TABLE %[1]s.t%[3]d",
		"DROP TABLE IF EXISTS %[1]s.t%[3]d, %[1]s.t%[4]d",
		"ALTER TABLE %[1]s.t%[3]d ALTER %[1]s SET DEFAULT 3",
		"RENAME TABLE %[1]s.t%[3]d TO %[1]s.t%[4]d",
		"RENAME TABLE %[1]s.t%[3]d TO %[1]s.t%[4]d, %[2]s.t%[5]d TO %[2]s.t%[3]d",
		"RENAME TABLE %[1]s.t%[3]d TO %[1]s.spare, %[2]s.t%[4]d TO %[2]s.t%[3]d, %[1]s.spare TO %[1]s.t%[4]d",
	}
	schemas, first, n := []string{"sales", "crm"}, random.IntN(2), random.Perm(ledgerNames)
	return fmt.Sprintf(forms[random.IntN(len(forms))], schemas[first], schemas[1-first], n[0], n[1], n[2])
}

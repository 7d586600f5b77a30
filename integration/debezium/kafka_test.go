package debezium

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/tableroute/tableroute/integration/internal/broker"
	"github.com/tableroute/tableroute/integration/internal/harness"
)

// kafkaTarget runs processes of one group, with a shared ledger.
type kafkaTarget struct {
	eventTarget
	brokers string
}

func (k kafkaTarget) command(args ...string) *harness.Cmd {
	return harness.Tableroute(k.t, append([]string{
		"apply", "--route", "*.*=archive.{schema}_{table}", "--target", k.URL(), "--state-url", k.URL(),
		"--kafka", k.brokers, "--topics", "shop.*", "--kafka-session-timeout", "3s",
	}, args...)...)
}

// drain is for topics that are complete, so that nothing needs to be waited for.
func (k kafkaTarget) drain(args ...string) *harness.Cmd {
	return k.command(append(args, "--kafka-drain", "--kafka-delay", "0s")...)
}

// value returns "" while the status tables or the copy are missing.
func (k kafkaTarget) value(query string) string {
	conn := k.Connect(k.t, "")
	defer conn.Close()
	rows, err := conn.TryRows(query)
	if err != nil || len(rows) == 0 {
		return ""
	}
	return rows[0][0]
}

func (k kafkaTarget) await(query, want string, processes ...*harness.Process) {
	k.t.Helper()
	harness.Eventually(k.t, query+" to give "+want, func() bool {
		for _, p := range processes {
			if !p.Running() {
				k.t.Fatalf("apply has stopped: %s", p.Logs())
			}
		}
		return k.value(query) == want
	})
}

func newKafkaTarget(t *testing.T, flavor harness.Flavor) (kafkaTarget, *broker.Fake) {
	cluster := broker.NewFake(t, nil)
	cluster.Create(1, schemaTopic)
	return kafkaTarget{newEventTarget(t, flavor), cluster.Addr()}, cluster
}

// take returns a stream's new lines as records.
func (s *eventStream) take(topic string, partition int) (records []broker.Record) {
	for _, line := range s.lines {
		records = append(records, broker.Record{Topic: topic, Partition: partition, Value: line})
	}
	s.lines = nil
	return records
}

func adminPage(addr, path string) string {
	response, err := http.Get("http://" + addr + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

func awaitState(t *testing.T, admin, text string) {
	t.Helper()
	harness.Eventually(t, "the state "+text, func() bool { return strings.Contains(adminPage(admin, "/status"), text) })
}

func TestKafkaThroughKillsAndRebalances(t *testing.T) {
	t.Parallel()
	flavors := []harness.Flavor{harness.MariaDB}
	if harness.Soak() {
		flavors = harness.Flavors()
	}
	for seed, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) { killAndRebalance(t, flavor, newShop(uint64(seed))) })
	}
}

// killAndRebalance keeps the topic of the table without a key one stage behind the others.
func killAndRebalance(t *testing.T, flavor harness.Flavor, s *shop) {
	target, cluster := newKafkaTarget(t, flavor)
	for _, table := range s.tables {
		cluster.Create(shopPartitions, table.topic())
	}
	cluster.Age = time.Hour
	start := func() *harness.Process { return target.command("--kafka-delay", "1m").Start() }
	processes := []*harness.Process{start(), start()}
	const applied = "SELECT SUM(next_offset) FROM tableroute.apply_offsets WHERE topic='shop.s.loose' AND next_offset > 0"
	target.await("SELECT CONCAT(COUNT(*), ' ', COUNT(DISTINCT holder)) FROM tableroute.apply_offsets", "13 2", processes...)

	var delayed, sent []broker.Record
	isDelayed := func(r broker.Record) bool { return r.Topic == "shop.s.loose" }
	for stage := range harness.Scale(4, 24) {
		records, before := s.stage(), target.value(applied)
		due := slices.Concat(delayed, slices.DeleteFunc(slices.Clone(records), isDelayed))
		delayed = slices.DeleteFunc(records, func(r broker.Record) bool { return !isDelayed(r) })
		// The connector starts again, and sends the end of what it sent before.
		cluster.Produce(slices.Concat(sent[max(0, len(sent)-100):], due)...)
		sent = due
		if stage == 0 {
			continue
		}
		harness.Eventually(t, "progress", func() bool {
			return target.value(applied) != before || !processes[0].Running() || !processes[1].Running()
		})
		time.Sleep(time.Duration(s.random.IntN(50)) * time.Millisecond)
		victim := processes[stage%2]
		if !victim.Running() {
			t.Fatalf("apply has stopped: %s", victim.Logs())
		}
		if stage%3 == 0 {
			victim.Stop(t)
		} else {
			victim.Kill()
		}
		processes[stage%2] = start()
		cluster.ShufflePartitionLeaders()
	}
	// A row in each table, behind all else in its partition's order, shows when they are through.
	for _, table := range s.tables {
		s.exec("INSERT INTO %s (id, price) VALUES (-1, 0)", table.name)
		table.rows = append(table.rows, shopRow{-1, 0})
		s.stream.create("s."+table.name, table.json(shopRow{-1, 0}))
		s.send(table.topic(), 0)
	}
	cluster.Produce(append(delayed, s.records...)...)
	s.runOnSource(t, target.Endpoint)
	for _, table := range s.tables {
		target.await("SELECT COUNT(*) FROM archive.s_"+table.name+" WHERE id=-1", "1", processes...)
	}
	s.wantEqual(t, target.Endpoint)
}

func TestKafkaFromLibrdkafka(t *testing.T) {
	t.Parallel()
	cluster, s := broker.NewMock(t), newShop(7)
	target := kafkaTarget{newEventTarget(t, harness.MariaDB), cluster.Addr}
	cluster.Produce(s.stage()...)
	target.drain().Output()
	cluster.Produce(s.stage()...)
	harness.Contains(t, target.drain().Output(), "and 3 schema changes; passed over 0 repeats")
	if harness.Soak() { // Its rebalances take a session timeout each.
		first, second := target.command("--kafka-delay", "1m").Start(), target.command("--kafka-delay", "1m").Start()
		target.await("SELECT COUNT(DISTINCT holder) FROM tableroute.apply_offsets", "2", first, second)
		cluster.Produce(s.stage()...)
		first.Kill()
		target.drain().Output()
	}
	s.runOnSource(t, target.Endpoint)
	s.wantEqual(t, target.Endpoint)
}

func TestKafkaWaitsForSchemaChangesAndFindsNewTopics(t *testing.T) {
	t.Parallel()
	target, cluster := newKafkaTarget(t, harness.MySQL)
	admin := harness.FreeAddr(t)
	process := target.command("--kafka-delay", "300ms", "--admin", admin).Start()
	s := new(eventStream)
	schema := s.snapshot("s", "t (id INT PRIMARY KEY, b BLOB)").take(schemaTopic, 0)
	cluster.Create(2, "shop.s.t", "shop.transaction", "other")
	cluster.Produce(broker.Record{Topic: "other", Value: "not an event"},
		broker.Record{Topic: "shop.transaction", Value: `{"status":"BEGIN","id":"1"}`})
	cluster.Produce(s.read("s.t", `{"id":1,"b":"aGk="}`).take("shop.s.t", 1)...)
	awaitState(t, admin, "the target has no table archive.s_t")
	harness.Eventually(t, "a backlog of the row and its transaction's marker", func() bool {
		return strings.Contains(adminPage(admin, "/metrics"), `tableroute_apply_backlog{origin=""} 2`)
	})
	cluster.Produce(schema...)
	target.await("SELECT b FROM archive.s_t", "hi", process)

	// The halves of a key change are in two partitions, and neither has the blob.
	const lacking = `{"id":%d,"b":"__debezium_unavailable_value"}`
	cluster.Abort(new(eventStream).next().next().create("s.t", `{"id":9,"b":null}`).take("shop.s.t", 0)...)
	first := s.delete("s.t", fmt.Sprintf(lacking, 1)).take("shop.s.t", 1)
	cluster.Produce(append(s.at(0, "false", "c", "s.t", "null", fmt.Sprintf(lacking, 2)).take("shop.s.t", 0), first...)...)
	schema = s.ddl("s", "ALTER TABLE t ADD v INT").take(schemaTopic, 0)
	cluster.Produce(s.create("s.t", `{"id":3,"b":"","v":4}`).take("shop.s.t", 1)...)
	awaitState(t, admin, "has no such column")
	cluster.Produce(schema...)
	target.await("SELECT GROUP_CONCAT(CONCAT_WS('', id, b, v) ORDER BY id) FROM archive.s_t", "2hi,34", process)
	awaitState(t, admin, `"backlog":0,"rows":3`)
	result := process.Stop(t)
	harness.Equal(t, result.Code, 0)
	harness.Contains(t, result.Stdout, "Applied 4 row changes")
}

func TestKafkaFencesAFrozenProcess(t *testing.T) {
	t.Parallel()
	target, cluster := newKafkaTarget(t, harness.MariaDB)
	cluster.Create(2, "shop.s.t")
	s := new(eventStream)
	cluster.Produce(append(s.snapshot("s", "t (id INT)").take(schemaTopic, 0), s.read("s.t", `{"id":1}`).take("shop.s.t", 0)...)...)
	frozen := target.command("--kafka-delay", "0s").Start()
	const rows = "SELECT GROUP_CONCAT(id ORDER BY id) FROM archive.s_t"
	target.await(rows, "1", frozen)

	// It is frozen in the middle of a transaction that has the next row.
	obstacle := target.Connect(t, "")
	obstacle.ExecAll("BEGIN", "SELECT * FROM tableroute.apply_status FOR UPDATE")
	cluster.Produce(s.create("s.t", `{"id":2}`).take("shop.s.t", 1)...)
	target.await("SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'REPLACE INTO%apply_status%'", "1", frozen)
	frozen.Signal(t, syscall.SIGSTOP)
	obstacle.Exec("ROLLBACK")

	successor := target.command("--kafka-delay", "0s").Start()
	cluster.Produce(s.create("s.t", `{"id":3}`).take("shop.s.t", 0)...)
	target.await(rows, "1,2,3", successor)
	frozen.Signal(t, syscall.SIGCONT)
	frozen.WaitForLog(t, "the connection to the target is lost")
	harness.Contains(t, successor.Stop(t).Stdout, "Applied 2 row changes")
	cluster.Produce(s.create("s.t", `{"id":4}`).take("shop.s.t", 1)...)
	target.await(rows, "1,2,3,4", frozen)

	// The offsets alone are a fence too, for a target whose servers do not share their locks.
	// A rebalance may claim them back first, hence the loop.
	for count := 5; !strings.Contains(frozen.Logs(), "another process has taken over shop.s.t[1]"); count++ {
		if count > 50 {
			t.Fatal("it goes on writing for a partition that it does not hold")
		}
		target.Exec(t, "UPDATE tableroute.apply_offsets SET holder='another' WHERE topic='shop.s.t' AND topic_partition=1")
		cluster.Produce(s.create("s.t", `{"id":5}`).take("shop.s.t", 1)...)
		target.await("SELECT COUNT(*) FROM archive.s_t", fmt.Sprint(count), frozen)
	}
}

// Whichever topic cannot be read, the others wait for it, though no time is allowed for events to come late.
func TestKafkaWaitsForATopicThatLags(t *testing.T) {
	t.Parallel()
	target, cluster := newKafkaTarget(t, harness.MariaDB)
	s := newShop(3)
	for _, table := range s.tables {
		cluster.Create(shopPartitions, table.topic())
	}
	for _, topic := range []string{"shop.s.loose", schemaTopic} {
		cluster.Produce(s.stage()...)
		fault := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.NotLeaderForPartition, Count: -1})
		admin := harness.FreeAddr(t)
		process := target.drain("--admin", admin).Start()
		awaitState(t, admin, "waiting for Kafka ("+topic+"[")
		fault.Remove()
		harness.Equal(t, process.Wait(t).Code, 0)
	}
	s.runOnSource(t, target.Endpoint)
	s.wantEqual(t, target.Endpoint)
}

func TestKafkaSnapshotsWithoutAKey(t *testing.T) {
	t.Parallel()
	target, cluster := newKafkaTarget(t, harness.MariaDB)
	cluster.Create(2, "shop.s.t")
	s := new(eventStream)
	cluster.Produce(s.snapshot("s", "t (id INT)").take(schemaTopic, 0)...)
	read := func(time int, mark string, id, partition int) {
		s.time = time
		cluster.Produce(s.at(0, mark, "r", "s.t", "null", fmt.Sprintf(`{"id":%d}`, id)).take("shop.s.t", partition)...)
	}
	// A new run goes on in the middle, at a row that equals one which is there.
	read(1, "first", 1, 1)
	read(1, "true", 2, 0)
	target.drain().Output()
	read(2, "true", 1, 0)
	target.drain().Output()
	target.want("s_t", "1 1 2")

	// A producer that gets no answer sends its last messages again.
	read(1, "true", 2, 0)
	read(2, "true", 1, 0)
	read(3, "true", 2, 0)
	harness.Contains(t, target.drain().Output(), "2 repeats")
	target.want("s_t", "1 1 2 2")

	// The connector starts the snapshot again, at the same position.
	read(5, "first", 1, 0)
	read(5, "first", 1, 0) // and sends single messages twice
	read(6, "last", 3, 1)
	read(6, "last", 3, 1)
	cluster.Produce(s.create("s.t", `{"id":4}`).take("shop.s.t", 1)...)
	target.drain().Output()
	target.want("s_t", "1 3 4")
	harness.Contains(t, target.drain("--kafka-group", "another").Output(), "Applied 0 row changes and 0 schema changes")
}

func TestKafkaRefusals(t *testing.T) {
	t.Parallel()
	target, cluster := newKafkaTarget(t, harness.MariaDB)
	wantStop := func(code int, command *harness.Cmd, fragments ...string) {
		t.Helper()
		result := command.Run()
		harness.Equal(t, result.Code, code)
		harness.Contains(t, result.Stderr, fragments...)
	}
	wantStop(2, target.command("--topics", "*"), "regular expression")
	wantStop(2, target.command("--kafka-sasl", "plain"), "--kafka-user")
	wantStop(2, target.command("--dry-run"), "consumer group")

	cluster.Create(1, "avro", "other")
	cluster.Produce(broker.Record{Topic: "avro", Value: "\x00\x00\x00\x00\x07\x02\x04"})
	wantStop(1, target.drain("--topics", "avro"), "avro[0]:0: ErrBadEvent", "Avro", "value.converter=")

	s := new(eventStream)
	cluster.Produce(s.snapshot("s", "t (id INT)").take(schemaTopic, 0)...)
	target.drain().Output()
	cluster.Produce(s.ddl("s", "CREATE TABLE u (id INT)").take(schemaTopic, 0)...)
	cluster.Produce(broker.Record{Topic: "other", Value: strings.Replace(s.create("s.t", "{}").String(), "shop", "crm", 1)})
	wantStop(1, target.drain("--topics", "shop|other"), "cannot be put in one order")

	harness.Check(t, cluster.DeleteRecords(schemaTopic, 0, cluster.PartitionInfo(schemaTopic, 0).HighWatermark))
	wantStop(1, target.drain(), "ErrKafka: shop[0] no longer has the next event", "outside what Kafka keeps")
	harness.Check(t, cluster.DeleteTopic(schemaTopic))
	cluster.Create(1, schemaTopic)
	wantStop(1, target.drain(), "deleted and made again")
}

func TestKafkaTLSAndSASL(t *testing.T) {
	t.Parallel()
	files := harness.NewCertificates(t)
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	harness.Check(t, err)
	authority, err := os.ReadFile(files.CA)
	harness.Check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	options := []kfake.Opt{kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}), kfake.EnableSASL()}
	mechanisms := []string{"plain", "scram-sha-256", "scram-sha-512"}
	for _, mechanism := range mechanisms {
		options = append(options, kfake.Superuser(strings.ToUpper(mechanism), mechanism, "secret"))
	}
	cluster := broker.NewFake(t, options, kgo.DialTLSConfig(&tls.Config{RootCAs: roots}),
		kgo.SASL(plain.Auth{User: "plain", Pass: "secret"}.AsMechanism()))
	cluster.Create(1, schemaTopic)
	target, s := kafkaTarget{newEventTarget(t, harness.MariaDB), cluster.Addr()}, new(eventStream).snapshot("s", "t (id INT)")
	login := func(mechanism, password string, args ...string) *harness.Cmd {
		return target.drain(append(args, "--kafka-sasl", mechanism, "--kafka-user", mechanism)...).
			Setenv("TABLEROUTE_KAFKA_PASSWORD", password)
	}
	for _, mechanism := range mechanisms {
		cluster.Produce(s.create("s.t", `{"id":1}`).take(schemaTopic, 0)...)
		harness.Contains(t, login(mechanism, "secret", "--kafka-tls-ca", files.CA).Output(), "Applied 1 row changes")
	}
	harness.Contains(t, login("plain", "wrong", "--kafka-tls-ca", files.CA).Run().Stderr, "ErrKafka", "--kafka-sasl")
	harness.Contains(t, login("plain", "secret", "--kafka-tls").Run().Stderr, "ErrKafka", "certificate")
}

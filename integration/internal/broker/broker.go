// Package broker runs stand-ins for a Kafka cluster, on the loopback interface.
package broker

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// Record is a message and where it goes. An empty value is a tombstone.
type Record struct {
	Topic     string
	Partition int
	Value     string
}

// Fake is franz-go's cluster, in this process.
type Fake struct {
	*kfake.Cluster
	t        harness.T
	producer *kgo.Client
	// Age is how long ago the records that it takes seem to have been produced.
	Age time.Duration
}

// NewFake starts three brokers. login is what its own producer needs beyond the address.
func NewFake(t harness.T, options []kfake.Opt, login ...kgo.Opt) *Fake {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.GroupMinSessionTimeout(time.Second))...)
	harness.Check(t, err)
	t.Cleanup(cluster.Close)
	producer, err := kgo.NewClient(append(login,
		kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.TransactionalID("connector"), kgo.TransactionTimeout(5*time.Minute),
		kgo.MetadataMinAge(10*time.Millisecond))...)
	harness.Check(t, err)
	t.Cleanup(producer.Close)
	return &Fake{Cluster: cluster, t: t, producer: producer}
}

// Addr returns the brokers as --kafka takes them.
func (f *Fake) Addr() string { return strings.Join(f.ListenAddrs(), ",") }

// Create makes topics.
func (f *Fake) Create(partitions int32, topics ...string) {
	f.t.Helper()
	for _, topic := range topics {
		harness.Check(f.t, f.CreateTopic(topic, partitions, nil))
	}
}

// Produce adds records in one transaction, so that a reader gets them all at once, however slow the machine is.
func (f *Fake) Produce(records ...Record) {
	f.t.Helper()
	f.transaction(kgo.TryCommit, records)
}

// Abort adds records that a reader must not see.
func (f *Fake) Abort(records ...Record) {
	f.t.Helper()
	f.transaction(kgo.TryAbort, records)
}

func (f *Fake) transaction(end kgo.TransactionEndTry, records []Record) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	batch := make([]*kgo.Record, len(records))
	for i, r := range records {
		batch[i] = &kgo.Record{Topic: r.Topic, Partition: int32(r.Partition), Timestamp: time.Now().Add(-f.Age)}
		if r.Value != "" {
			batch[i].Value = []byte(r.Value)
		}
	}
	harness.Check(f.t, f.producer.BeginTransaction())
	harness.Check(f.t, f.producer.ProduceSync(ctx, batch...).FirstErr())
	harness.Check(f.t, f.producer.EndTransaction(ctx, end))
}

// Mock is librdkafka's cluster, inside a kcat. Its topics have four partitions, and are made when first used.
type Mock struct {
	Addr string
	t    harness.T
}

var mockAddress = regexp.MustCompile(`replaced with (\S+)`)

// NewMock starts two brokers.
func NewMock(t harness.T) *Mock {
	t.Helper()
	reader, writer, err := os.Pipe()
	harness.Check(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	// kcat demands a broker, which the mock replaces. It then waits for input that never comes.
	command := harness.Command(t, harness.Tool(t, "kcat"),
		"-P", "-b", "unused", "-t", "unused", "-X", "test.mock.num.brokers=2")
	command.Stdin = reader
	host := command.Start()
	harness.Eventually(t, "the mock cluster's address", func() bool { return mockAddress.MatchString(host.Logs()) })
	return &Mock{mockAddress.FindStringSubmatch(host.Logs())[1], t}
}

// Produce adds records with kcat, one partition after another.
func (m *Mock) Produce(records ...Record) {
	m.t.Helper()
	lines := map[Record]string{}
	for _, r := range records {
		lines[Record{Topic: r.Topic, Partition: r.Partition}] += "key\t" + r.Value + "\n"
	}
	for to, input := range lines {
		harness.Command(m.t, harness.Tool(m.t, "kcat"),
			"-P", "-b", m.Addr, "-t", to.Topic, "-p", strconv.Itoa(to.Partition),
			"-K", "\t", "-Z", "-z", "gzip").Input(input).Output()
	}
}

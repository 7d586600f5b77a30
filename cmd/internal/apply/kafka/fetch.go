package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetcher sends the requests that the client's own consumer would. That one reads every partition as fast as it
// can and says nothing of an empty one, whereas a merge must leave some alone, and know when others had no more.
type fetcher struct {
	client       *kgo.Client
	topics       *regexp.Regexp
	decompressor kgo.Decompressor
}

const (
	requestTimeout = 15 * time.Second
	readCommitted  = 1
	// These stand for a time in a request for offsets.
	firstOffset, lastOffset = -2, -1
)

func newFetcher(ctx context.Context, o Options) (*fetcher, error) {
	client, err := o.Cluster.newClient()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrKafka, err)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("%w: cannot use %s: %w; check the address, "+
			"and the --kafka-tls and --kafka-sasl settings", ErrKafka, o.Cluster.brokers, err)
	}
	return &fetcher{client, o.Topics, kgo.DefaultDecompressor()}, nil
}

// location is where a partition is.
type location struct {
	partitionID
	topicID [16]byte
	leader  int32
}

// list returns the partitions of the matching topics.
func (f *fetcher) list(ctx context.Context) (found []location, err error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, f.client)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		if topic.Topic == nil || topic.IsInternal || !f.topics.MatchString(*topic.Topic) {
			continue
		}
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return nil, fmt.Errorf("topic %s: %w", *topic.Topic, err)
		}
		for _, p := range topic.Partitions {
			found = append(found, location{partitionID{*topic.Topic, p.Partition}, topic.TopicID, p.Leader})
		}
	}
	return found, nil
}

// question asks a partition for records or, if size is 0, only for its end.
type question struct {
	location
	offset int64
	size   int

	// The rest is the answer. The offset has then moved past the records.
	records  []*kgo.Record
	wireSize int
	end      int64
	err      error
}

var errNoAnswer = errors.New("the broker left the partition out of its answer")

// ask answers all questions, with one request of each kind to each broker.
func (f *fetcher) ask(ctx context.Context, questions []*question) {
	byLeader := map[int32][]*question{}
	for _, q := range questions {
		byLeader[q.leader] = append(byLeader[q.leader], q)
	}
	var busy sync.WaitGroup
	for leader, its := range byLeader {
		busy.Go(func() { f.askBroker(ctx, f.client.Broker(int(leader)), its) })
	}
	busy.Wait()
}

func (f *fetcher) askBroker(ctx context.Context, broker *kgo.Broker, questions []*question) {
	var starts, ends, fetches []*question
	for _, q := range questions {
		if q.size == 0 {
			ends = append(ends, q)
		} else if q.offset == earliest {
			starts = append(starts, q)
		}
	}
	listOffsets(ctx, broker, ends, lastOffset)
	listOffsets(ctx, broker, starts, firstOffset)
	for _, q := range questions {
		if q.size > 0 && q.err == nil {
			fetches = append(fetches, q)
		}
	}
	f.fetch(ctx, broker, fetches)
}

// byPartition indexes questions, and marks each as unanswered.
func byPartition(questions []*question) map[partitionID]*question {
	index := make(map[partitionID]*question, len(questions))
	for _, q := range questions {
		index[q.partitionID], q.err = q, errNoAnswer
	}
	return index
}

// byTopic keeps the order in which topics first come.
func byTopic(questions []*question) (groups [][]*question) {
	at := map[string]int{}
	for _, q := range questions {
		i, known := at[q.topic]
		if !known {
			i, groups = len(groups), append(groups, nil)
			at[q.topic] = i
		}
		groups[i] = append(groups[i], q)
	}
	return groups
}

func fail(questions []*question, err error) {
	for _, q := range questions {
		q.err = err
	}
}

// listOffsets gives each question its partition's first offset as the one to fetch from, or its end.
func listOffsets(ctx context.Context, broker *kgo.Broker, questions []*question, which int64) {
	if len(questions) == 0 {
		return
	}
	request, index := kmsg.NewPtrListOffsetsRequest(), byPartition(questions)
	request.IsolationLevel = readCommitted
	for _, group := range byTopic(questions) {
		topic := kmsg.NewListOffsetsRequestTopic()
		topic.Topic = group[0].topic
		for _, q := range group {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = q.number, which
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		fail(questions, err)
		return
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if q := index[partitionID{topic.Topic, p.Partition}]; q != nil {
				q.err = kerr.ErrorForCode(p.ErrorCode)
				if which == firstOffset {
					q.offset = p.Offset
				} else {
					q.end = p.Offset
				}
			}
		}
	}
}

// fetch never waits for records, since an empty answer is news too.
func (f *fetcher) fetch(ctx context.Context, broker *kgo.Broker, questions []*question) {
	if len(questions) == 0 {
		return
	}
	request, index, names := kmsg.NewPtrFetchRequest(), byPartition(questions), map[[16]byte]string{}
	request.IsolationLevel, request.MaxBytes = readCommitted, 2*bufferSize
	for _, group := range byTopic(questions) {
		topic := kmsg.NewFetchRequestTopic()
		topic.Topic, topic.TopicID, names[group[0].topicID] = group[0].topic, group[0].topicID, group[0].topic
		for _, q := range group {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = q.number, q.offset, int32(q.size)
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, broker)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		fail(questions, err)
		return
	}
	for _, topic := range response.Topics {
		if topic.Topic == "" {
			topic.Topic = names[topic.TopicID]
		}
		for i := range topic.Partitions {
			if q := index[partitionID{topic.Topic, topic.Partitions[i].Partition}]; q != nil {
				f.read(q, &topic.Partitions[i])
			}
		}
	}
}

func (f *fetcher) read(q *question, answer *kmsg.FetchResponseTopicPartition) {
	// A few slow records must not keep the whole response in memory.
	answer.RecordBatches = append([]byte(nil), answer.RecordBatches...)
	options := kgo.ProcessFetchPartitionOpts{Offset: q.offset, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(options, answer, f.decompressor, nil)
	q.err = fetched.Err
	if q.err != nil {
		return
	}
	q.wireSize = len(answer.RecordBatches)
	q.records, q.offset, q.end = fetched.Records, max(q.offset, next), answer.LastStableOffset
	if q.end < 0 {
		q.end = answer.HighWatermark
	}
}

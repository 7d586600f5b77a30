package kafka

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium"
	"github.com/tableroute/tableroute/internal/changeevent"
)

type partitionID struct {
	topic  string
	number int32
}

func (id partitionID) String() string { return fmt.Sprintf("%s[%d]", id.topic, id.number) }

// partition is one that the topics' pattern matches, whichever process reads it.
type partition struct {
	partitionID
	topicID [16]byte
	leader  int32

	mark
	end int64 // the offset after its last committed record, when last asked
	// caughtUpAt is a time at which it had no record that is neither applied nor among records.
	caughtUpAt time.Time

	// The rest is for this process's own.

	row   *offsetRow // nil if it is another's
	saved mark       // the latest that the writer has

	records   []*kgo.Record
	size      int   // of records, in bytes
	next      int64 // the offset to fetch from
	fetchSize int   // if not 0, what its batches have been seen to need
	expansion int   // how many times larger its latest records were in memory than on the wire
	sightings *sightings

	head head
	// rewound is set from where its snapshot rows go back in time until they are past the frontier again.
	rewound bool
}

// head is the first of a partition's records, once it is parsed.
type head struct {
	ready   bool
	message changeevent.Message
	event   debezium.Event
	order   debezium.Order
	ordered bool      // it changes a table, and has a position
	seenAt  time.Time // when this process learnt that Kafka has it
	sentAt  time.Time // the same, or when it was produced if that is earlier
}

func (p *partition) isOwn() bool { return p.row != nil }

// overhead is about what a record takes besides its value.
const overhead = 200

func (p *partition) add(records []*kgo.Record) {
	for _, r := range records {
		p.size += len(r.Value) + overhead
	}
	p.records = append(p.records, records...)
}

// parse reads the first record.
func (p *partition) parse() error {
	record, h := p.records[0], &p.head
	at := apply.Position{Log: p.row.key, Offset: uint64(record.Offset)}
	if err := h.message.Read(record.Value); err != nil {
		return &apply.PositionError{At: at, Err: err}
	}
	if h.message.Kind == changeevent.SchemaChange && h.message.FromHistory() {
		h.message.Kind = changeevent.Heartbeat // It repeats one from the schema change topic.
	}
	h.event = debezium.NewEvent(&h.message.Event, at)
	h.order, h.ordered = h.event.Order()
	h.seenAt = p.sightings.of(record.Offset)
	h.ready, h.sentAt = true, h.seenAt
	if record.Timestamp.Before(h.seenAt) {
		h.sentAt = record.Timestamp
	}
	p.offset, p.Content = record.Offset, max(p.Content, onlyRows)
	if h.message.Kind == changeevent.SchemaChange {
		p.Content = schemaChanges
	}
	return nil
}

// after returns the mark that the partition has once its head is applied.
func (p *partition) after() *checkpoint {
	c := &checkpoint{p.row, p.mark}
	c.offset = p.records[0].Offset + 1
	return c
}

// pop drops the head.
func (p *partition) pop(applied mark) {
	p.size -= len(p.records[0].Value) + overhead
	p.records[0], p.records = nil, p.records[1:]
	p.mark, p.saved, p.head.ready = applied, applied, false
}

// sightings says when records were first known to be in a partition.
type sightings struct{ list []sighting }

type sighting struct {
	end int64
	at  time.Time
}

// note records a partition's end. Times from before forgetBefore are all long enough ago, and need not be told apart.
func (s *sightings) note(end int64, at, forgetBefore time.Time) {
	if len(s.list) == 0 || end > s.list[len(s.list)-1].end {
		s.list = append(s.list, sighting{end, at})
	}
	for len(s.list) > 1 && s.list[1].at.Before(forgetBefore) {
		s.list = s.list[1:]
	}
}

// of is asked about offsets in ascending order.
func (s *sightings) of(offset int64) time.Time {
	for len(s.list) > 1 && s.list[0].end <= offset {
		s.list = s.list[1:]
	}
	return s.list[0].at
}

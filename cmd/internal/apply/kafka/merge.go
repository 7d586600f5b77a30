package kafka

import (
	"container/heap"
	"slices"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply/debezium"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/routing"
)

// merge decides which event is next. That is the earliest among the partitions' heads, once no other
// partition can hold an earlier one: each must show a later event, or have been read to its end.
//
// No waiting can prove that a connector has nothing more on its way to a quiet partition. So "to its end"
// means at a time well after the event was seen, and how long after depends on what is at stake.
type merge struct {
	delay time.Duration
	all   []*partition
	heads byOrder // this process's partitions that have a head
	// headless is those of its partitions that have none, and guards the others' that may hold a schema change.
	headless, guards []*partition
}

// The parts of the delay for which an event waits.
const (
	briefly = 15 // a row, or a schema change after which all of its tables' partitions have gone on
	awhile  = 5  // a schema change after which some have
)

func (m *merge) add(p *partition) {
	m.all = append(m.all, p)
	if p.isOwn() {
		m.headless = append(m.headless, p)
	}
}

// findGuards must follow any news of the other processes' partitions.
func (m *merge) findGuards() {
	isNoGuard := func(p *partition) bool { return p.isOwn() || p.Content == onlyRows }
	m.guards = slices.DeleteFunc(slices.Clone(m.all), isNoGuard)
}

// first returns the partition with the earliest head, or nil.
func (m *merge) first() *partition {
	if len(m.heads) == 0 {
		return nil
	}
	return m.heads[0]
}

// moved puts the first partition back in its place, after its head has changed.
func (m *merge) moved() {
	p := m.heads[0]
	if p.head.ready {
		heap.Fix(&m.heads, 0)
		return
	}
	heap.Pop(&m.heads)
	m.headless = append(m.headless, p)
}

// admit moves in the partitions that have got a head.
func (m *merge) admit() {
	m.headless = slices.DeleteFunc(m.headless, func(p *partition) bool {
		if p.head.ready {
			heap.Push(&m.heads, p)
		}
		return p.head.ready
	})
}

// blocker returns a partition that may yet give an event which belongs before h, or nil.
// For a schema change, tables are those that it would alter.
func (m *merge) blocker(h *head, tables []routing.Name) *partition {
	by, others := h.sentAt.Add(m.delay/briefly), m.guards
	if h.event.Kind == changeevent.SchemaChange {
		others = m.all
		for _, table := range tables {
			if deadline := h.seenAt.Add(m.patience(table, &h.order)); deadline.After(by) {
				by = deadline
			}
		}
	}
	// A connector's clock may be behind, but what it sent first is in Kafka by the time that h is seen.
	if by.Before(h.seenAt) {
		by = h.seenAt
	}
	for _, list := range [...][]*partition{m.headless, others} {
		for _, p := range list {
			if !p.head.ready && p.caughtUpAt.Before(by) && h.order.Compare(&p.Order) > 0 {
				return p
			}
		}
	}
	return nil
}

// patience returns how long a schema change waits for a table's earlier rows.
func (m *merge) patience(table routing.Name, change *debezium.Order) time.Duration {
	isPast := func(p *partition) bool { return p.Order.Compare(change) > 0 }
	var topics []string
	for _, p := range m.all {
		if p.Table == table && isPast(p) {
			topics = append(topics, p.topic)
		}
	}
	switch {
	case len(topics) == 0:
		return m.delay
	case slices.ContainsFunc(m.all, func(p *partition) bool { return slices.Contains(topics, p.topic) && !isPast(p) }):
		return m.delay / awhile
	default:
		return m.delay / briefly
	}
}

type byOrder []*partition

func (h byOrder) Len() int           { return len(h) }
func (h byOrder) Less(i, j int) bool { return h[i].head.order.Compare(&h[j].head.order) < 0 }
func (h byOrder) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byOrder) Push(p any)        { *h = append(*h, p.(*partition)) }

func (h *byOrder) Pop() any {
	last := len(*h) - 1
	p := (*h)[last]
	*h = (*h)[:last]
	return p
}

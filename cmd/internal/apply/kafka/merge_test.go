package kafka

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tableroute/tableroute/routing"
)

var seen = time.Unix(1e9, 0)

// showing returns a partition of this process whose head is at a position: a schema change, or a row of the topic's table.
func showing(t *testing.T, topic string, pos int) *partition {
	t.Helper()
	body := `"op":"c"`
	if topic == "ddl" {
		body = `"ddl":""`
	}
	p := quiet(topic, 0)
	p.sightings.note(1, seen, seen)
	value := fmt.Sprintf(`{%s,"source":{"db":"s","table":%q,"file":"f.1","pos":%d}}`, body, topic, pos)
	p.add([]*kgo.Record{{Value: []byte(value), Timestamp: seen}})
	if err := p.parse(); err != nil {
		t.Fatal(err)
	}
	p.Order, p.Table = p.head.order, p.head.event.Name()
	return p
}

// quiet returns a partition that had nothing more, so long after the heads were seen.
func quiet(topic string, after time.Duration) *partition {
	return &partition{partitionID: partitionID{topic: topic}, row: &offsetRow{}, sightings: &sightings{}, caughtUpAt: seen.Add(after)}
}

func anothers(p *partition) *partition {
	p.row, p.records, p.head.ready = nil, nil, false
	return p
}

func TestWhatAnEventWaitsFor(t *testing.T) {
	const second = time.Second
	row, ddl := func(pos int) *partition { return showing(t, "t", pos) }, func(pos int) *partition { return showing(t, "ddl", pos) }
	for name, c := range map[string]struct {
		partitions []*partition // the first has the earliest head
		waits      bool
	}{
		"a row, for a partition that lags":        {[]*partition{row(5), quiet("ddl", -second)}, true},
		"a row, for one that was just now quiet":  {[]*partition{row(5), quiet("ddl", second/2)}, true},
		"a row, for one that stayed quiet":        {[]*partition{row(5), row(6), quiet("ddl", second)}, false},
		"a row, for another's earlier change":     {[]*partition{row(5), anothers(ddl(4))}, true},
		"a row, for another's later change":       {[]*partition{row(5), anothers(ddl(6))}, false},
		"a row, for another's earlier rows":       {[]*partition{row(5), anothers(showing(t, "u", 4))}, false},
		"a row, for another's unread partition":   {[]*partition{row(5), anothers(quiet("u", -second))}, true},
		"a change, for another's earlier rows":    {[]*partition{ddl(5), row(6), anothers(showing(t, "u", 4))}, true},
		"a change, for a silent table":            {[]*partition{ddl(5), quiet("t", 14*second), showing(t, "u", 6)}, true},
		"a change, for one that stayed silent":    {[]*partition{ddl(5), quiet("t", 15*second)}, false},
		"a change, for a silent partition":        {[]*partition{ddl(5), row(6), quiet("t", 2*second)}, true},
		"a change, for a partition that stays so": {[]*partition{ddl(5), row(6), quiet("t", 3*second)}, false},
		"a change, when its table has gone on":    {[]*partition{ddl(5), row(6), anothers(row(7)), quiet("u", second)}, false},
	} {
		m := &merge{delay: 15 * second}
		for _, p := range c.partitions {
			m.add(p)
		}
		m.admit()
		m.findGuards()
		if m.first() != c.partitions[0] {
			t.Errorf("%s: another head is first", name)
		}
		if waits := m.blocker(&m.first().head, []routing.Name{{Schema: "s", Table: "t"}}) != nil; waits != c.waits {
			t.Errorf("%s: waits is %t", name, waits)
		}
	}
}

func TestSightingsStayFew(t *testing.T) {
	var s sightings
	at := func(second int64) time.Time { return seen.Add(time.Duration(second) * time.Second) }
	for end := int64(1); end <= 1000; end++ {
		s.note(end, at(end), at(end-10))
	}
	if len(s.list) > 12 || !s.of(0).Before(at(990)) || s.of(995) != at(996) {
		t.Errorf("got %v", s.list)
	}
}

func TestTopicsAreHandedOutWhole(t *testing.T) {
	groups := []*group{{token: "A"}, {token: "B"}}
	members := []kmsg.JoinGroupResponseMember{
		{MemberID: "a", ProtocolMetadata: groups[0].JoinGroupMetadata([]string{"t", "u", "v", "w"}, nil, 0)},
		{MemberID: "b", ProtocolMetadata: groups[1].JoinGroupMetadata([]string{"t", "u", "v"}, nil, 0)},
	}
	balancer, err := kgo.NewConsumerBalancer(groups[0], members)
	if err != nil {
		t.Fatal(err)
	}
	plan := groups[0].Balance(balancer, map[string]int32{"t": 4, "u": 1, "v": 2, "w": 1})
	for i, want := range []string{"[t v w] [A B]", "[u] [A B]"} {
		fetched, err := groups[i].ParseSyncAssignment(plan.IntoSyncAssignment()[i].MemberAssignment)
		a := groups[i].current.Load()
		if got := fmt.Sprint(a.topics, a.members); got != want || err != nil || len(fetched) > 0 {
			t.Errorf("got %s, %v, %v; want %s", got, fetched, err, want)
		}
	}
}

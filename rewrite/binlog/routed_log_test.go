package binlog

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/routing"
)

// counter is a replica that finds its position by adding up lengths.
type counter struct {
	at     Request
	events [][]byte // those of transactions
	stops  []counter
}

func (c *counter) receive(t *testing.T, raw []byte) {
	e := must(event.Parse(raw, true))
	switch {
	case e.Type() == event.TypeRotate:
		to := must(e.Rotate())
		c.at = Request{File: to.File, Position: to.Position}
	case e.End() != 0:
		if c.at.Position += uint64(len(raw)); c.at.Position != uint64(e.End()) {
			t.Fatalf("an event ends at %d by its header, and at %d by count", e.End(), c.at.Position)
		}
		if e.Type() != event.TypeFormatDescription {
			c.events = append(slices.Clip(c.events), e.At(0).Bytes())
		}
	}
	c.stops = append(c.stops, counter{at: c.at, events: c.events})
}

// connect gives the replica the rest of a log, as a source and a relay would.
func (c *counter) connect(t *testing.T, stream *Stream, log [][]byte) error {
	from, err := stream.Seek(c.at)
	if err != nil {
		return err
	}
	start := string(binary.LittleEndian.AppendUint64(nil, from.Position))
	dump := [][]byte{made(event.TypeRotate, 0, 0x20, start+from.File)}
	if from.Position > firstEvent {
		dump = append(dump, must(must(event.Parse(log[0], true)).Format()).Repeated().Bytes())
	}
	for _, raw := range log {
		if uint64(binary.LittleEndian.Uint32(raw[13:])) > from.Position {
			dump = append(dump, raw)
		}
	}
	out, err := translate(stream, dump...)
	for _, raw := range out {
		c.receive(t, raw)
	}
	return errors.Join(err, stream.Close())
}

func TestRoutedLogResumesAfterEveryEvent(t *testing.T) {
	for _, flavor := range flavors {
		log, journal := logged(flavor), openJournal(t, t.TempDir())
		journal.db.NoSync = true
		whole := counter{at: Request{File: "binlog.000001", Position: firstEvent}}
		must(0, whole.connect(t, newStream(journal, archive), log))
		for _, stopped := range whole.stops {
			must(0, stopped.connect(t, newStream(journal, archive), log))
			sameEvents(t, stopped.events, whole.events)
		}
	}
}

func TestRoutedLogTakesUpNewRulesWhereTheReplicaIs(t *testing.T) {
	log := history("sales.a", "sales.b", "sales.c", "sales.d")
	shorter := routing.Config{Rules: []routing.Rule{{Matcher: []string{"sales.*"}, TargetSchema: "s"}}}
	journal := openJournal(t, t.TempDir())
	first := counter{at: Request{File: "binlog.000001", Position: firstEvent}}
	must(0, first.connect(t, newStream(journal, archive), log))
	for _, stopped := range first.stops {
		had := stopped.events
		stopped.stops = nil
		must(0, stopped.connect(t, newStream(journal, shorter), log))
		if len(stopped.events) != len(first.events) {
			t.Fatalf("after %d events, got %d in all, want %d", len(had), len(stopped.events), len(first.events))
		}
		for _, raw := range stopped.events[len(had):] {
			isMap := event.Type(raw[4]) == event.TypeTableMap
			// A statement's GTID, BEGIN, map and rows are translated together, under the rules of the first.
			if isMap && strings.Contains(string(raw), "archive") && len(had)%5 == 0 {
				t.Errorf("after %d events, the old rules still gave %q", len(had), raw)
			}
		}
		// The log that the new rules began can be resumed too, also under the first rules.
		for _, again := range stopped.stops {
			must(0, again.connect(t, newStream(journal, archive), log))
			if len(again.events) != len(first.events) {
				t.Fatalf("got %d events, want %d", len(again.events), len(first.events))
			}
		}
	}
}

func TestRoutedLogRefusesAPositionThatItNeverGave(t *testing.T) {
	log, journal := logged("mysql"), openJournal(t, t.TempDir())
	whole := counter{at: Request{File: "binlog.000001", Position: firstEvent}}
	must(0, whole.connect(t, newStream(journal, archive), log))
	end := whole.at
	for name, at := range map[string]Request{
		"inside an event":  {File: end.File, Position: end.Position - 1},
		"before the start": {File: end.File, Position: firstEvent},
		"beyond the end":   {File: end.File, Position: end.Position + 1},
		"an unknown log":   {File: "binlog_routed0000000000001.000001", Position: end.Position},
	} {
		lost := counter{at: at}
		heartbeat := made(event.TypeHeartbeat, 1<<30, 0, "binlog.000001")
		err := lost.connect(t, newStream(journal, archive), append(slices.Clip(log), heartbeat))
		if !errors.Is(err, ErrFilePosition) || len(lost.events) > 0 {
			t.Errorf("%s: got %v after %d events", name, err, len(lost.events))
		}
	}
}

package dump

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"net"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/internal/sqlconn"
)

func TestPositionsSurviveStorage(t *testing.T) {
	const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	for _, c := range []struct {
		text, source, want string
	}{
		{"binlog.000012:157", "", "binlog.000012:157"},
		{uuid + ":1-6,\n " + uuid + ":nightly:1", uuid + ":", uuid + ":1-8:nightly:1"},
		{uuid + ":1-3", uuid + ":nightly:", uuid + ":1-3:nightly:7-8"},
		{"10-1-3,1-1-5", "1-2-", "1-2-8,10-1-3"},
	} {
		p, err := ParsePosition(c.text)
		if err != nil {
			t.Fatal(err)
		}
		if c.source != "" {
			p.gtids = p.gtids.with(c.source, 7).with(c.source, 8)
		}
		text, err := json.Marshal(p)
		var loaded Position
		if err = errors.Join(err, json.Unmarshal(text, &loaded)); err != nil || loaded.String() != c.want {
			t.Errorf("%s: got %s, %v", c.text, loaded, err)
		}
	}
	for _, text := range []string{"", "binlog.000012", "binlog.000012:0", "157", "0-1-2'; DO 1"} {
		if p, err := ParsePosition(text); err == nil {
			t.Errorf("%q was read as %s", text, p)
		}
	}
}

func TestFileNumbersMayGrowADigit(t *testing.T) {
	if !(Position{File: "log.999999", Offset: 9}).Before(Position{File: "log.1000000", Offset: 4}) {
		t.Error("files are compared as text")
	}
}

// script is a dump as a server sends it, after the format description.
type script struct {
	bytes []byte
	end   uint32
}

func (s *script) event(kind replication.EventType, body []byte) *script {
	size := uint32(headerSize + len(body) + checksumSize)
	s.end += size
	event := append(make([]byte, 4), byte(kind), 1, 0, 0, 0)
	event = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(event, size), s.end)
	event = append(binary.LittleEndian.AppendUint16(event, 0), body...)
	event = binary.LittleEndian.AppendUint32(event, crc32.ChecksumIEEE(event))
	s.bytes = append(append(binary.LittleEndian.AppendUint32(s.bytes, size+1), 0), event...)
	return s
}

func (s *script) query(sql string) *script {
	return s.event(replication.QUERY_EVENT, append(make([]byte, 14), sql...))
}

func (s *script) begin() *script {
	return s.event(replication.ANONYMOUS_GTID_EVENT, make([]byte, 25)).query("BEGIN")
}

func (s *script) rows(mark byte, size int) *script {
	return s.event(replication.WRITE_ROWS_EVENTv2, slices.Repeat([]byte{mark}, size))
}

// first reads one transaction that starts at an offset.
func (s *script) first(t *testing.T, offset uint64) (*Transaction, error) {
	client, server := net.Pipe()
	t.Cleanup(func() { _ = client.Close() })
	go func() {
		_, _ = server.Write(s.bytes) // The reader may hang up first.
		_ = server.Close()
	}()
	at := Position{File: "log.1", Offset: offset}
	r := Reader{packets: newPackets(client), spoolDir: t.TempDir(), from: at, at: at, checksummed: true,
		format: Event{}}
	transaction, err := r.Next()
	if err == nil {
		t.Cleanup(transaction.Close)
	}
	return transaction, err
}

func TestRollbackToSavepointInMemoryAndOnDisk(t *testing.T) {
	for _, size := range []int{1, spoolMemory / 2, spoolMemory} {
		s := (&script{end: 4}).begin().rows('a', size).query("SAVEPOINT `s`").rows('x', size).rows('y', size).
			query("ROLLBACK TO `S`").rows('b', size).query("COMMIT")
		transaction, err := s.first(t, 4)
		if err != nil {
			t.Fatal(err)
		}
		var marks []byte
		for event, err := range transaction.Events() {
			if err != nil {
				t.Fatal(err)
			}
			marks = append(marks, event.Body()[0])
		}
		if string(marks) != "ab" || transaction.End.Offset != uint64(s.end) {
			t.Errorf("size %d: got %q up to %s", size, marks, transaction.End)
		}
	}
}

func TestOffsetsPassFourGiB(t *testing.T) {
	const start = 1<<32 - 100
	s := (&script{end: start}).begin().rows('a', 200).query("COMMIT")
	transaction, err := s.first(t, start)
	if err != nil || transaction.End.Offset != 1<<32+uint64(s.end) {
		t.Errorf("got %+v, %v", transaction, err)
	}
}

func TestFaults(t *testing.T) {
	const unknown = replication.EventType(99)
	cut := (&script{end: 4}).begin().rows('a', 100)
	cut.bytes = cut.bytes[:len(cut.bytes)-20]
	for name, c := range map[string]struct {
		script *script
		want   error
	}{
		"a start inside a transaction": {(&script{end: 4}).rows('a', 1), ErrBroken},
		"an unknown event":             {(&script{end: 4}).event(unknown, nil), ErrBroken},
		"a short GTID":                 {(&script{end: 4}).event(replication.GTID_EVENT, []byte{1}), ErrBroken},
		"a transaction without an end": {(&script{end: 4}).begin().begin(), ErrBroken},
		"a connection that is cut":     {cut, sqlconn.ErrLost},
	} {
		if _, err := c.script.first(t, 4); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	transaction, err := (&script{end: 4}).event(replication.INCIDENT_EVENT, []byte{1, 0, 0}).first(t, 4)
	if err != nil || !errors.Is(transaction.Fault, ErrBroken) {
		t.Errorf("an incident gave %+v, %v", transaction, err)
	}
}

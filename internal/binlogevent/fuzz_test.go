package binlogevent

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
)

// FuzzEvent checks that no decoder panics, and that what is encoded decodes to what was put in.
func FuzzEvent(f *testing.F) {
	for _, e := range slices.Concat(logged(f, "mysql"), logged(f, "mariadb")) {
		f.Add(e.Bytes(), true)
	}
	f.Add(logged(f, "mysql")[1].with(TypeHeartbeatV2, encodeFields([]field{numberField(heartbeatPosition, 4)})).Bytes(), true)
	var repacker Repacker
	f.Fuzz(func(t *testing.T, raw []byte, checksummed bool) {
		if raw = slices.Clone(raw); len(raw) >= headerSize {
			binary.LittleEndian.PutUint32(raw[sizeOffset:], uint32(len(raw)))
		}
		e, err := Parse(raw, checksummed)
		if err != nil {
			return
		}
		for _, built := range reencode(t, e, &repacker) {
			if _, err := Parse(built.Bytes(), checksummed); err != nil || built.Verify() != nil {
				t.Fatalf("built a bad event: %x", built.Bytes())
			}
		}
	})
}

func reencode(t *testing.T, e Event, repacker *Repacker) []Event {
	switch e.Type().Class() {
	case ClassFormat:
		if format, err := e.Format(); err == nil {
			equal(t, must(format.Repeated().Format()).Checksummed, format.Checksummed)
		}
	case ClassRotate:
		_, _ = e.Rotate()
	case ClassGTID:
		_, _, err := e.GTID()
		if err == nil && e.Type() == TypeMariaDBGTID {
			return []Event{e.Opening()}
		}
		if isolated := e.Isolated([16]byte{1}, 2); e.Type() != TypeMariaDBGTID {
			_, _, err = isolated.GTID()
			equal(t, err, nil)
			return []Event{isolated}
		}
	case ClassAnnotation:
		return []Event{e.WithAnnotation(e.Annotation())}
	case ClassHeartbeat:
		if beat, err := e.Heartbeat(); err == nil {
			equal(t, must(beat.At(77).Heartbeat()).Position, 77)
			return []Event{beat.At(77)}
		}
	case ClassRows:
		if _, err := e.Rows(); err == nil {
			e.EndStatement()
			equal(t, must(e.Rows()).EndsStatement, true)
			return []Event{e}
		}
	case ClassTableMap:
		if m, err := e.TableMap(); err == nil {
			again := must(must(m.Renamed("a", "bc")).TableMap())
			equal(t, [][]byte{again.Schema, again.Table, again.columns}, [][]byte{[]byte("a"), []byte("bc"), m.columns})
			return []Event{again.event}
		}
	case ClassQuery:
		return reencodeQuery(t, e)
	case ClassPayload:
		if repacked, err := repacker.Repack(e, func(inner Event) ([]Event, error) { return []Event{inner}, nil }); err == nil {
			return []Event{repacked}
		}
	}
	return nil
}

func reencodeQuery(t *testing.T, e Event) []Event {
	q, err := e.Query()
	if err != nil {
		return nil
	}
	changed, err := q.With("other", q.SQL)
	if err != nil {
		return nil
	}
	again := must(changed.Query())
	if string(again.Schema) != "other" || !bytes.Equal(again.SQL, q.SQL) || again.SQLMode != q.SQLMode || again.Collation != q.Collation {
		t.Fatalf("%+v became %+v", q, again)
	}
	built := append(e.Replaced("BEGIN", "COMMIT"), changed, q.Bare())
	if longer, ok := changed.Longer(3); ok && len(again.Settings()) < 1<<15 {
		equal(t, must(longer.Query()).SQL, again.SQL)
	}
	unchecked := must(q.WithoutForeignKeyChecks())
	equal(t, unchecked.SQL, q.SQL)
	return append(built, must(unchecked.Beside("other", q.SQL)))
}

// FuzzBase64 checks the text of BINLOG statements.
func FuzzBase64(f *testing.F) {
	events := logged(f, "mysql")
	f.Add(events[1].AppendBase64(events[0].AppendBase64(nil)))
	f.Fuzz(func(t *testing.T, text []byte) {
		run, err := DecodeBase64(text)
		for err == nil && len(run) > 0 {
			var e Event
			if e, run, err = Cut(run); err == nil {
				equal(t, must(DecodeBase64(e.AppendBase64(nil))), e.Bytes())
			}
		}
	})
}

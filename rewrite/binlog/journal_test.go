package binlog

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/routing"
)

// numbered gives the transactions of a history other sequence numbers.
func numbered(log [][]byte, sequences ...uint64) [][]byte {
	for i, raw := range log {
		if event.Type(raw[4]) == event.TypeGTID {
			body := binary.LittleEndian.AppendUint64([]byte("\x00sixteen-byte-uid"), sequences[0])
			log[i], sequences = made(event.TypeGTID, binary.LittleEndian.Uint32(raw[13:]), 0, string(body)), sequences[1:]
		}
	}
	return log
}

// servedAs puts a log in the named file.
func servedAs(file string, log [][]byte) [][]byte {
	return slices.Insert(slices.Clone(log), 0, made(event.TypeRotate, 0, 0x20, "\x04\x00\x00\x00\x00\x00\x00\x00"+file))
}

func TestLowGTIDAfterAHighOneMeetsTheLedger(t *testing.T) {
	for _, conflict := range []string{"crm.t", "CREATE TABLE crm.t (n INT)"} {
		log := numbered(history("CREATE TABLE sales.t (n INT)", conflict), 1000005, 50)
		_, err := translate(newStream(openJournal(t, t.TempDir()), archive), servedAs("binlog.000001", log)...)
		if !errors.Is(err, routing.ErrTableRouteConflict) {
			t.Errorf("%s: %v", conflict, err)
		}
	}
}

func TestHighGTIDBeforeALowOneStaysInThePast(t *testing.T) {
	log := numbered(history("sales.t", "sales.t", "DROP TABLE sales.t", "CREATE TABLE crm.t (n INT)"), 1000005, 50, 51, 52)
	journal := openJournal(t, t.TempDir())
	want := must(translate(newStream(journal, archive), servedAs("binlog.000001", log)...))
	sameEvents(t, must(translate(newStream(journal, archive), servedAs("binlog.000001", log)...)), want)
}

func TestPastSurvivesAChangeOfSource(t *testing.T) {
	log := history(handover...)
	journal := openJournal(t, t.TempDir())
	must(translate(newStream(journal, archive), servedAs("first.000001", log[:5])...))
	want := must(translate(newStream(journal, archive), servedAs("second.000007", log)...))
	sameEvents(t, must(translate(newStream(journal, archive), servedAs("first.000001", log)...))[1:], want[1:])
}

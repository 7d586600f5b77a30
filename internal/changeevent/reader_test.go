package changeevent

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

const row = `{"op":"c","after":{"id":1},"source":{"db":"a","table":"é"}}`

// describe lists each event as line:kind, and joins the records again.
func describe(source io.Reader) (events, joined string, err error) {
	var list []string
	for reader := NewReader(source); ; {
		record, err := reader.Next()
		if err != nil {
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return strings.Join(list, " "), joined, err
		}
		joined += string(record.Raw)
		if record.Kind != Framing {
			kind := []string{"", "tombstone", "heartbeat", "transaction", "ddl", record.Name().String()}[record.Kind]
			list = append(list, fmt.Sprintf("%d:%s", record.Line, kind))
		}
	}
}

var streams = []struct{ name, input, want string }{
	{"empty", "", ""},
	{"lines", row + "\n" + row, "1:a.é 2:a.é"},
	{"CRLF, marks and blank lines", "\ufeff" + row + "\r\n\r\n\ufeff" + row + " \r\n", "1:a.é 2:tombstone 3:a.é"},
	{"concatenated", row + row + " " + row + "\t" + row + "\t\n", "1:a.é 1:a.é 1:a.é 1:a.é"},
	{"indented", strings.Repeat(strings.ReplaceAll(row, ",", ",\n\t")+"\n", 2), "1:a.é 5:a.é"},
	{"arrays", "[\n " + row + " ,\n null\n]\n[]\n[" + row + "]", "2:a.é 3:tombstone 6:a.é"},
	{"keys", `{"id":1}` + "\t" + row + "\nnull\t" + row + "\nStruct{id=1}\t" + row + "\n\t" + row, "1:a.é 2:a.é 3:a.é 4:a.é"},
	{"keys like events", `{"op":"c","source":"x"}` + "\t" + row + "\n" + `{"ts_ms":1}` + "\t" + row, "1:a.é 2:a.é"},
	{"more columns", "CreateTime:5\tPartition:0\t" + `{"schema":{},"payload":{"id":1}}` + "\t" + row, "1:a.é"},
	{"headers", `__debezium.newkey:{"id":2},other:{"a":"b"}` + "\t{\"id\":1}\t" + row + "\nNO_HEADERS\t" + row, "1:a.é 2:a.é"},
	{"watermarks", `{"op":"m","source":{"db":"","table":""}}`, "1:heartbeat"},
	{"tombstones", "null\n" + `{"schema":null,"payload":null}` + "\n{\"id\":1}\tnull\n{\"id\":1}\t\n", "1:tombstone 2:tombstone 3:tombstone 4:tombstone"},
	{"null before an event", "null " + row + "\t\n", "1:tombstone 1:a.é"},
	{"other kinds", `{"ts_ms":1}{"status":"END","id":"x"}{"schema":{},"payload":{"ddl":"","source":{}}}`, "1:heartbeat 1:transaction 1:ddl"},
}

func TestStreamForms(t *testing.T) {
	for _, stream := range streams {
		events, joined, err := describe(iotest.OneByteReader(strings.NewReader(stream.input)))
		if err != nil || events != stream.want || joined != stream.input {
			t.Errorf("%s: got %q, %v, joined as %q; want %q", stream.name, events, err, joined, stream.want)
		}
	}
}

func TestUTF16(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		input, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(row)
		if err != nil {
			t.Fatal(err)
		}
		if _, joined, err := describe(strings.NewReader(input)); err != nil || joined != row {
			t.Errorf("got %q, %v", joined, err)
		}
	}
}

func TestBrokenEvents(t *testing.T) {
	for input, want := range map[string]string{
		row[:30] + "\n" + row:                           "not valid JSON: expected a closing quote",
		row[:27] + "\n" + row:                           "not valid JSON: expected a field name in double quotes (found on line 3)",
		"x:" + row + "\t\n":                             "not valid JSON: expected a value",
		"[" + row:                                       "not valid JSON: expected a comma or the ] that ends the array",
		"Processed a total of 3 messages":               "not valid JSON: expected a value",
		strings.Replace(row, `"c"`, `"x"`, 1) + "\t\n":  "field op: expected r, c, u, d or t",
		strings.Replace(row, `"db"`, `"DB"`, 1):         "field source.db: it is missing or empty",
		strings.Replace(row, `"a"`, `"a","db":"b"`, 1):  "field source.db: it appears twice",
		strings.Replace(row, "é", "\xe9", 1):            "field source.table: it is not valid UTF-8; save the input as UTF-8",
		`{"id":1,"ts_ms":5}`:                            "the object has no op, ddl or transaction status; give whole Debezium events, not keys or flattened rows",
		`{"topic":"t","payload":"{}"}`:                  "expected a JSON object and found a string; give each message's value as it is (kcat without -J)",
		`{"after":{},"source":{"db":"a","table":"b"}}`:  "field op: an event with a source needs an op or a ddl",
		`{"ddl":["DROP TABLE t"],"databaseName":"abc"}`: "field ddl: expected a string and found an array",
	} {
		events, _, err := describe(strings.NewReader(row + "\n" + input))
		if want = "line 2: ErrBadEvent: " + want; err == nil || err.Error() != want || !strings.HasPrefix(events, "1:a.é") {
			t.Errorf("%q:\n got %v after %q\nwant %s", input, err, events, want)
		}
	}
}

func TestMessages(t *testing.T) {
	var m Message
	for value, want := range map[string]Kind{"": Tombstone, "null": Tombstone, row + "\n": RowChange} {
		if err := m.Read([]byte(value)); err != nil || m.Kind != want {
			t.Errorf("%q: got kind %d, %v", value, m.Kind, err)
		}
	}
	for value, want := range map[string]string{
		"\x00\x00\x00\x00\x07\x02": "Avro", "\x03\x00\xff": "binary", "Struct{op=c}": "StringConverter",
		"1,2": "value.converter=", row + row: "more than one", row[:20]: "in the middle",
	} {
		if err := m.Read([]byte(value)); !errors.Is(err, ErrBadEvent) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", value, err, want)
		}
	}
}

func FuzzRecordsJoinToTheStream(f *testing.F) {
	for _, stream := range streams {
		f.Add(stream.input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		if strings.HasPrefix(input, "\xff\xfe") || strings.HasPrefix(input, "\xfe\xff") {
			return
		}
		_, joined, err := describe(strings.NewReader(input))
		if err == nil && joined != input || err != nil && (!errors.Is(err, ErrBadEvent) || !strings.HasPrefix(input, joined)) {
			t.Fatalf("joined as %q, %v", joined, err)
		}
	})
}

func TestTableIDs(t *testing.T) {
	const id = `"a"".""b"."c,d","e"."f"`
	names, ok := ParseTableIDs(id)
	if got := fmt.Sprint(names); !ok || got != `[a"."b.c,d e.f]` || FormatTableIDs(names) != id {
		t.Errorf("got %s, %v, formatted as %s", got, ok, FormatTableIDs(names))
	}
	if _, ok := ParseTableIDs("a.b"); ok {
		t.Error("accepted a name without quotes")
	}
}

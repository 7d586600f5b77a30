package wire

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const modern = Capabilities(mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_PLUGIN_AUTH | mysql.CLIENT_CONNECT_ATTRS |
	mysql.CLIENT_DEPRECATE_EOF | mysql.CLIENT_QUERY_ATTRIBUTES)

// fuzzDecoder runs check, which returns the decoder's error, on input with and without modern capabilities.
// Each seed must decode under one of them, and a decoder may fail only with ErrMalformed.
func fuzzDecoder(
	f *testing.F, check func(t testing.TB, payload []byte, capabilities Capabilities) error, seeds ...string,
) {
	for _, seed := range seeds {
		if check(f, []byte(seed), 0) != nil {
			must(f, check(f, []byte(seed), modern))
		}
		for length := range len(seed) + 1 {
			f.Add([]byte(seed[:length]))
		}
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, capabilities := range []Capabilities{0, modern} {
			if err := check(t, bytes.Clone(payload), capabilities); err != nil && !errors.Is(err, ErrMalformed) {
				t.Errorf("got %v, want ErrMalformed", err)
			}
		}
	})
}

// fuzzCodec also checks that what is decoded encodes to something that decodes, and encodes the same again.
// The seeds must encode to themselves.
func fuzzCodec(f *testing.F, recode func(payload []byte, capabilities Capabilities) ([]byte, error), seeds ...string) {
	for _, seed := range seeds {
		plain, _ := recode([]byte(seed), 0)
		if extended, _ := recode([]byte(seed), modern); string(plain) != seed && string(extended) != seed {
			f.Errorf("%q came out as %q and %q", seed, plain, extended)
		}
	}
	fuzzDecoder(f, func(t testing.TB, payload []byte, capabilities Capabilities) error {
		once, err := recode(payload, capabilities)
		if err != nil {
			return err
		}
		if twice, err := recode(once, capabilities); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%q came out as %q, and that as %q, %v", payload, once, twice, err)
		}
		return nil
	}, seeds...)
}

func encodeIf(err error, encode func([]byte) []byte) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return encode(nil), nil
}

func zeros(n int) string { return strings.Repeat("\x00", n) }

func same[V any](t testing.TB, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func FuzzGreeting(f *testing.F) {
	fuzzCodec(f, func(payload []byte, _ Capabilities) ([]byte, error) {
		g, err := ParseGreeting(payload)
		return encodeIf(err, g.Append)
	}, "\x0a8.4.2\x00\x09\x00\x00\x0012345678\x00\xff\xff\xff\x02\x00\xff\xdf\x15"+
		zeros(10)+"901234567890\x00caching_sha2_password\x00")
}

func FuzzLogin(f *testing.F) {
	fuzzCodec(f, func(payload []byte, _ Capabilities) ([]byte, error) {
		IsTLSRequest(payload)
		l, err := ParseLogin(payload)
		return encodeIf(err, l.Append)
	},
		"\x08\x82\x38\x00\x00\x00\x00\x01\xff"+zeros(23)+"user\x00\x03abcshop\x00plugin\x00\x04\x01k\x01v",
		"\x00\x82\x00\x00\x00\x00\x00\x01\x08"+zeros(23)+"user\x00\x00")
}

func FuzzChangeUser(f *testing.F) {
	fuzzCodec(f, func(payload []byte, capabilities Capabilities) ([]byte, error) {
		l, err := ParseChangeUser(payload, capabilities)
		return encodeIf(err, l.AppendChangeUser)
	}, "\x11user\x00\x03abcshop\x00\x35\x01plugin\x00\x04\x01k\x01v")
}

func FuzzAuthSwitch(f *testing.F) {
	fuzzDecoder(f, func(_ testing.TB, payload []byte, _ Capabilities) error {
		_, data, err := ParseAuthSwitch(payload)
		Nonce(data)
		return err
	}, "\xfeplugin\x00nonce\x00", "\x02plugin\x00")
}

const trackedOK = "\x00\x01\xfc\x00\x01\x02\x40\x03\x00\x04info\x10" + "\x00\x04\x01k\x01v" + "\x01\x08\x07archive"

func FuzzOK(f *testing.F) {
	fuzzCodec(f, func(payload []byte, capabilities Capabilities) ([]byte, error) {
		ok, err := ParseOK(payload, capabilities)
		if changed := ok; changed.TracksSchema() {
			changed.SetTrackedSchema([]byte("shop"))
		}
		return encodeIf(err, ok.Append)
	}, trackedOK, "\xfe\x01\x00\x02\x00", "\xfe\x00\x00\x02\x00\x01\x00")
}

func TestTheTrackedSchemaIsReplacedOrAdded(t *testing.T) {
	for payload, want := range map[string]string{
		trackedOK: "\x00\x01\xfc\x00\x01\x02\x40\x03\x00\x04info\x0d" +
			"\x00\x04\x01k\x01v" + "\x01\x05\x04shop",
		"\x00\x00\x00\x02\x00\x00\x00": "\x00\x00\x00\x02\x40\x00\x00\x00\x07\x01\x05\x04shop",
	} {
		ok, err := ParseOK([]byte(payload), modern)
		must(t, err)
		same(t, ok.TracksSchema(), payload == trackedOK)
		ok.SetTrackedSchema([]byte("shop"))
		same(t, string(ok.Append(nil)), want)
	}
}

func FuzzErr(f *testing.F) {
	fuzzCodec(f, func(payload []byte, _ Capabilities) ([]byte, error) {
		e, err := ParseErr(payload)
		return AppendErr(nil, e), err
	}, "\xff\x7a\x04#42S02no such table", "\xff\x10\x04Too many connections")
}

func FuzzColumn(f *testing.F) {
	fuzzCodec(f, func(payload []byte, _ Capabilities) ([]byte, error) {
		c, err := ParseColumn(payload)
		return encodeIf(err, c.Append)
	}, "\x03def\x04shop\x01i\x04item\x01n\x04name\x0c\xff\x00\x10\x00\x00\x00\xfd\x00\x00\x00\x00\x00")
}

func FuzzColumnCount(f *testing.F) {
	fuzzDecoder(f, func(t testing.TB, payload []byte, _ Capabilities) error {
		count, err := ParseColumnCount(payload)
		same(t, err != nil || 0 < count && count <= maxColumns, true)
		return err
	}, "\x03", "\xfc\x2c\x01")
}

func FuzzTextRow(f *testing.F) {
	fuzzCodec(f, func(payload []byte, _ Capabilities) ([]byte, error) {
		cells := make([][]byte, 3)
		err := ParseTextRow(payload, cells)
		return AppendTextRow(nil, cells), err
	}, "\x03abc\xfb\x00")
}

var rowTypes = []byte{
	mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_VAR_STRING, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_DATE,
	mysql.MYSQL_TYPE_STRING,
}

const binaryRow = "\x00\x10" + "\x07\x00\x00\x00" + "\x07archive" + "\x04\xe4\x07\x01\x02" + "\x00"

func FuzzBinaryRow(f *testing.F) {
	fuzzCodec(f, func(payload []byte, _ Capabilities) ([]byte, error) {
		var row BinaryRow
		err := row.Parse(payload, rowTypes)
		return encodeIf(err, row.Append)
	}, binaryRow)
}

func TestOnlyTheStringsOfABinaryRowChange(t *testing.T) {
	var row BinaryRow
	must(t, row.Parse([]byte(binaryRow), rowTypes))
	same(t, row.Cells, [][]byte{nil, []byte("archive"), nil, nil, {}})
	row.Cells = [][]byte{[]byte("ignored"), []byte("shop"), nil, nil, nil}
	same(t, string(row.Append(nil)), "\x00\x50"+"\x07\x00\x00\x00"+"\x04shop"+"\x04\xe4\x07\x01\x02")
}

func FuzzQuery(f *testing.F) {
	fuzzCodec(f, func(payload []byte, capabilities Capabilities) ([]byte, error) {
		prefix, sql, err := ParseQuery(payload, capabilities)
		return append(bytes.Clone(prefix), sql...), err
	}, "\x03SELECT 1", "\x03\x00\x01SELECT 1", "\x03\x02\x01\x02\x01\xfe\x00\x01a\x08\x00\x01b\x01xSELECT 1")
}

func FuzzExecute(f *testing.F) {
	fuzzDecoder(f, func(t testing.TB, payload []byte, capabilities Capabilities) error {
		e, err := ParseExecute(payload, 2, capabilities)
		if err == nil {
			same(t, len(e.Strings(2, e.Types, func(int) bool { return false })), 2)
			e.DropCursor()
			same(t, e.head[executeFlagsAt]&cursorFlags, 0)
			e.AppendWithTypes(nil, e.Types)
		}
		return err
	}, "\x17\x01\x00\x00\x00\x01\x01\x00\x00\x00\x00\x01\x01\x00\xfe\x00\x07\x01x")
}

func TestAnExecutionTakesEarlierTypes(t *testing.T) {
	const head = "\x17\x01\x00\x00\x00\x00\x01\x00\x00\x00" + "\x04\x02"
	const types, values = "\x01\x00\x00\xfe\x00\x00\xfc\x00\x00\xfe\x00\x00", "\x07\x04shop"
	e, err := ParseExecute([]byte(head+"\x00"+values), 4, modern)
	must(t, err)
	same(t, e.Types, nil)
	same(t, string(bytes.Join(e.AppendWithTypes(nil, []byte(types)), nil)), head+"\x01"+types+values)
	same(t, e.Strings(4, []byte(types), func(parameter int) bool { return parameter == 2 }),
		[][]byte{nil, nil, nil, []byte("shop")})
}

func FuzzPrepareOK(f *testing.F) {
	fuzzDecoder(f, func(_ testing.TB, payload []byte, _ Capabilities) error {
		_, err := ParsePrepareOK(payload)
		return err
	}, "\x00\x01\x00\x00\x00\x02\x00\x03\x00\x00\x00\x00")
}

func FuzzDump(f *testing.F) {
	fuzzCodec(f, func(payload []byte, _ Capabilities) ([]byte, error) {
		dump, err := ParseDump(payload)
		return dump.Append(nil), err
	}, "\x12\x04\x00\x00\x00\x02\x00\x07\x00\x00\x00binlog.000001")
}

func FuzzStatementID(f *testing.F) {
	fuzzCodec(f, func(payload []byte, _ Capabilities) ([]byte, error) {
		id, err := ParseStatementID(payload)
		if err == nil {
			SetStatementID(payload, id)
		}
		return payload, err
	}, "\x19\x01\x02\x03\x04")
}

func FuzzLongData(f *testing.F) {
	fuzzDecoder(f, func(_ testing.TB, payload []byte, _ Capabilities) error {
		_, err := ParseLongData(payload)
		return err
	}, "\x18\x01\x00\x00\x00\x02\x00data")
}

func FuzzFieldList(f *testing.F) {
	fuzzDecoder(f, func(t testing.TB, payload []byte, _ Capabilities) error {
		table, _, err := ParseFieldList(payload)
		same(t, bytes.IndexByte(table, 0), -1)
		return err
	}, "\x04item\x00n%")
}

func FuzzSetOption(f *testing.F) {
	fuzzDecoder(f, func(_ testing.TB, payload []byte, _ Capabilities) error {
		_, err := ParseSetOption(payload)
		return err
	}, "\x1b\x01\x00")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

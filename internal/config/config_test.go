package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tableroute/tableroute/routing"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(path string) (*Config, *routing.Router, error) {
	c, err := Load(path)
	if err != nil {
		return nil, nil, err
	}
	router, err := c.Router()
	return c, router, err
}

func wantRoute(t *testing.T, path, want string) *Config {
	t.Helper()
	c, router, err := load(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, _, err := router.Route(routing.Name{Schema: "sales", Table: "orders"}); got.String() != want {
		t.Errorf("sales.orders goes to %s, %v; want %s", got, err, want)
	}
	return c
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "[[sink.dispatchers]]\nmatcher = [\"sales.*\"]\ntarget-schema = \"archivé\"\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for _, text := range []string{
		plain, "\ufeff" + plain, utf16, strings.TrimSpace(plain),
		strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"),
		strings.Replace(plain, `["sales.*"]`, `"sales.*"`, 1),
		strings.Replace(plain, `matcher = ["sales.*"]`, `like = "sal%.%"`, 1),
		"[sink]\ndispatchers = [\n {matcher = ['sales.*'], target-schema = 'archivé'},\n]",
		"route = 'sales.*=archivé'", "route = ['sales.*=`archivé`.*']", "route = '/s=?ales/.* = archivé.{table}'",
	} {
		wantRoute(t, write(t, t.TempDir(), "c.toml", text), "archivé.orders")
	}
	wantRoute(t, write(t, t.TempDir(), "c.toml", ""), "sales.orders")
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "tables.txt", "sales.orders\n")
	path := write(t, dir, "c.toml", "state.dir = 'state'\n[[sink.dispatchers]]\nmatcher = '@tables.txt'\ntarget-table = 'o'")
	if c := wantRoute(t, path, "sales.o"); c.State.Dir != filepath.Join(dir, "state") {
		t.Errorf("state.dir is %s", c.State.Dir)
	}
}

func TestChangefeedFile(t *testing.T) {
	c := wantRoute(t, write(t, t.TempDir(), "c.toml", `
memory-quota = 1073741824
[mounter]
worker-num = 16
[filter]
ignore-txn-start-ts = []
[sink]
protocol = "canal-json"
dispatchers = [
  {matcher = ['sales.*'], topic = "{schema}", partition = "ts"},
  {matcher = ['sales.*'], topic = "x", target-schema = "archive"},
]
[sink.csv]
delimiter = ','
`), "archive.orders")
	want := []string{"filter.ignore-txn-start-ts", "memory-quota", "mounter", "sink.csv", "sink.dispatchers.partition", "sink.dispatchers.topic", "sink.protocol"}
	if !slices.Equal(c.Ignored(), want) {
		t.Errorf("ignored %q", c.Ignored())
	}
}

func TestErrorsGiveLineAndFix(t *testing.T) {
	const rule = "[[sink.dispatchers]]\nmatcher = ['a.*']\ntarget-schema = 'b'\n" // three lines
	for text, want := range map[string]string{
		rule + "\n# target-tabel\ntarget-tabel = 'x'\n" + rule: `6: unknown key sink.dispatchers.target-tabel; the nearest known key is target-table`,
		rule + rule + "target_table = 'x'":                     `7: unknown key sink.dispatchers.target_table; the nearest known key is target-table`,
		rule + "case-sensitive = true":                         `4: unknown key sink.dispatchers.case-sensitive; write case-sensitive at the top of the file, before the first section`,
		"state-dir = 'x'":                                      `1: unknown key state-dir; write dir in the section state`,
		"\n[[sink.dispatcher]]\nmatcher = 'a.*'":               `2: unknown key sink.dispatcher; the nearest known key is dispatchers`,
		"\n[filters]\nrules = 'a.*'":                           `2: unknown key filters; the nearest known key is filter`,
		"\n[sink.dispatchers]\nmatcher = 'a.*'":                `2: sink.dispatchers is a list of sections; start each with [[sink.dispatchers]], in double brackets`,
		"state = 'x'":                                          `1: state is a section; write [state] and its keys below it`,
		"case-sensitive = 'yes'":                               `1: case-sensitive: give true or false`,
		"exempt = [1]":                                         `1: exempt: give a list of strings, such as ["a", "b"]`,
		"ambiguous-database-ddl = 'fanout'":                    `1: ambiguous-database-ddl: give one of: error, fan-out`,
		"[state]\nlease = 10":                                  `2: state.lease: give a duration with its unit, such as "30s"`,
		"target = 'root:secret@db'":                            `1: target: write host:port or mysql://user:password@host:port`,
		"listen =\u00a0'a'":                                    `1: not valid TOML: expected value but found '\u00a0' instead; replace the no-break space, which comes with text from a web page, with a plain one`,
		"\nlisten = here":                                      `2: not valid TOML: expected value but found "here" instead; put text in straight "quotes"`,
		rule + rule + "target-table = '{db}'":                  `7: ErrInvalidTableRoutingRule: rule target-table "{db}": {db} is not a placeholder; use {schema} or {table}`,
		rule + "[[sink.dispatchers]]\ntarget-schema = 'x'":     `4: ErrInvalidTableRoutingRule: rule: it has no matcher; add one such as matcher = ["sales.*"]`,

		"[filter]\nrules = [\n 'a.*',\n 'b-c.*',\n]":                           "4: ErrInvalidTableRoutingRule: filter rules \"b-c.*\": '-' cannot stand in an unquoted name; quote the name as `b-c`",
		"[[filter.event-filters]]\nmatcher = 'a.*'\nignore-event = 'delet'":    `3: ErrInvalidTableRoutingRule: event filter ignore-event "delet": no such event can be filtered; the nearest is "delete"`,
		"[[filter.event-filters]]\nignore-insert-value-expr = 'id > 1'":        `2: filter.event-filters.ignore-insert-value-expr is not supported: rows are not filtered by their values; remove it`,
		"[sink]\ndispatchers = [\n {matcher = 'a.*'},\n {mtacher = 'b.*'},\n]": `4: unknown key sink.dispatchers.mtacher; the nearest known key is matcher`,
	} {
		path := write(t, t.TempDir(), "c.toml", text)
		if _, _, err := load(path); err == nil || err.Error() != path+":"+want {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestBytes(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "1500": "1500", "65536": "64KiB", "64MiB": "64MiB", "2 gb": "2GiB", "1k": "1KiB",
		"": "error", "-1": "error", "1.5G": "error", "MiB": "error", "99999999999T": "error",
	} {
		var size Bytes
		got := "error"
		if size.UnmarshalText([]byte(text)) == nil {
			got = size.String()
		}
		if got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func runApp(app *cli.App, args ...string) (code int, stdout, stderr string) {
	var out, logs strings.Builder
	app.Reader, app.Writer, app.ErrWriter = strings.NewReader(""), &out, &logs
	code = run(app, append([]string{"tableroute"}, args...))
	return code, out.String(), logs.String()
}

func configFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "c.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestExitCodesAndMessages(t *testing.T) {
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"check", 0, "OK: 0 rules"},
		{"check --route /a{1,2}/.*=x --route b.*=y.{table}", 0, "OK: 2 rules"},
		{"--version", 0, "tableroute version "},
		{"completion bash", 0, "complete -o default"},
		{"completion fish", 0, "-l state-dir"},
		{"completion", 2, "name a shell"},
		{"", 2, "name a command"},
		{"chek", 2, "the nearest is check"},
		{"--config x check", 2, "flags go after the command"},
		{"help chek", 2, "chek"},
		{"check --confg x", 2, "see tableroute check --help"},
		{"check --json --statedir=x", 2, "unknown flag --statedir; the nearest is --state-dir"},
		{"check --config", 2, "needs an argument"},
		{"check routes.toml", 2, "takes flags only"},
		{"check routes.toml", 2, "such as --config FILE"},
		{"serve --listen 3307", 2, "listen needs a host too, such as 127.0.0.1:3307"},
		{"status --admin 9307", 2, "admin needs a host too"},
		{"check --route sales.*=archive.*_old", 2, "in *_old write {schema} or {table}"},
		{"check --route sales.*=old_*", 2, "in old_* write {schema} or {table}"},
		{"check --route sales.*=archive.* --route crm.a=crm.`a*`", 0, "OK: 2 rules"},
		{"check --config /no/such.toml", 2, "cannot read the config"},
		{"check --route sales.*", 2, "such as 'sales.*=archive.{table}'"},
		{"check --route sales.*={db}", 2, "ErrInvalidTableRoutingRule"},
		{"check --log-level loud", 2, "--log-level: give one of"},
		{"check --source db:3306", 2, "must log in to the source"},
		{"check --adopt", 2, "give --target"},
		{"check --adopt --target mysql://u@db", 2, "give --state-dir"},
	} {
		if code, stdout, stderr := runApp(newApp(), strings.Fields(c.args)...); code != c.code || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: exit %d\n%s%s\nwant exit %d with %q", c.args, code, stdout, stderr, c.code, c.want)
		}
	}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	file := configFile(t, "listen = 'file:1'\n[check]\njson = true")
	want := func(listen string, json bool, args ...string) {
		t.Helper()
		app := newApp()
		app.Commands = []*cli.Command{{
			Name: "probe", Flags: withSharedFlags(setting("listen", ""), setting("json", "")),
			Action: action(func(in invocation) error {
				if in.config.Listen != listen || in.config.Check.JSON != json {
					t.Errorf("%v: got %s, %t; want %s, %t", args, in.config.Listen, in.config.Check.JSON, listen, json)
				}
				return nil
			}),
		}}
		if code, _, stderr := runApp(app, append([]string{"probe"}, args...)...); code != 0 {
			t.Error(stderr)
		}
	}
	want("127.0.0.1:3307", false)
	t.Setenv("TABLEROUTE_CONFIG", file)
	t.Setenv("TABLEROUTE_LISTEN", "")
	t.Setenv("TABLEROUTE_JSON", "")
	want("file:1", true)
	t.Setenv("TABLEROUTE_LISTEN", "variable:1")
	t.Setenv("TABLEROUTE_JSON", "false")
	want("variable:1", false)
	want("flag:1", true, "--listen", "flag:1", "--json")
}

func TestChangefeedKeysGetOneNoticeInJSON(t *testing.T) {
	_, _, stderr := runApp(newApp(), "check", "--config", configFile(t, "memory-quota = 1\n[mounter]\nworker-num = 1"))
	if strings.Count(stderr, "\n") != 1 || !strings.HasSuffix(stderr, `"keys":["memory-quota","mounter"]}`+"\n") {
		t.Errorf("logged %s", stderr)
	}
}

func TestHelpHasAnExampleAndNoPassword(t *testing.T) {
	t.Setenv("TABLEROUTE_TARGET", "mysql://u:hunter2@db")
	for _, command := range commands() {
		if _, help, _ := runApp(newApp(), command.Name, "--help"); !strings.Contains(help, "Example") || strings.Contains(help, "hunter2") {
			t.Errorf("%s --help:\n%s", command.Name, help)
		}
	}
}

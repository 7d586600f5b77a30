package config

import (
	"fmt"
	"strings"
	"testing"
)

const twoOrigins = `[[origins]]
name = "eu"
source = "mysql://reader@db-eu:3306"
[[origins]]
name = "us"
source = "mysql://reader@db-us:3306"
`

func TestWhatEachCommandHonours(t *testing.T) {
	const rule = "[[sink.dispatchers]]\nmatcher = ['a.*']\n"
	for _, c := range []struct{ text, commands, refusal string }{
		{rule + "history-table = '{table}_h'", "serve follow apply check explain verify move", ""},
		{rule + "history-table = '{table}_h'", "relay events",
			":3: %s cannot honour history-table; use tableroute follow, apply or serve"},
		{rule + "merge = true", "follow apply check explain verify move", ""},
		{rule + "merge = true", "serve relay events", ":3: %s cannot honour merge; use tableroute follow or apply"},
		{rule + "conflict = 'max(c)'", "serve relay events", ":3: %s cannot honour conflict"},
		{"origin = 'eu'\n" + rule + "merge = true\norigin = 'us'", "serve", ""},
		{rule + "target-schema = 'a_{origin}'", "serve explain", "give --origin"},
		{rule + "target-schema = 'a_{origin}'", "follow", "under [[origins]]"},
		{twoOrigins + rule + "target-schema = 'a_{origin}'", "follow check", ""},
		{twoOrigins, "serve verify", "%s acts for one origin; give --origin with one of eu, us"},
		{"origin = 'ap'\n" + twoOrigins, "serve", "no such origin; the config has eu, us"},
		{twoOrigins + "[[origins]]\nname = 'eu'", "check", ":8: ErrInvalidTableRoutingRule"},
		{twoOrigins + "[[origins]]\nname = 'ap'", "follow", ":7: the origin ap has no server"},
		{"source = 'db:3306'\n" + twoOrigins, "follow", "only one of them"},
	} {
		for command := range strings.FieldsSeq(c.commands) {
			config, err := Load(write(t, t.TempDir(), "c.toml", c.text))
			if err == nil {
				_, err = config.RouterFor(command)
			}
			want := strings.ReplaceAll(c.refusal, "%s", command)
			if (err != nil) != (want != "") || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s with\n%s\ngot  %v\nwant %s", command, c.text, err, want)
			}
		}
	}
}

func TestAnOriginSuppliesItsSource(t *testing.T) {
	config, err := Load(write(t, t.TempDir(), "c.toml", "origin = 'us'\n"+twoOrigins))
	if err != nil {
		t.Fatal(err)
	}
	router, err := config.RouterFor("verify")
	if err != nil || router.Origin() != "us" || config.Source.Address != "db-us:3306" {
		t.Errorf("got the source %s, %v", config.Source, err)
	}
}

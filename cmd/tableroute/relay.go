package main

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/proxy"
	"github.com/tableroute/tableroute/rewrite/binlog"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

func relayCommand() *cli.Command {
	flags := listenerFlags(
		setting("source", "read the binary log of the server at `ADDR`: host:port, or a mysql:// URL with TLS options"),
		setting("allow-file-position",
			"keep the source's positions for readers that take them from event headers; "+
				"a replica without GTIDs would then lose rows"),
	)
	sharesLedger := func(flag cli.Flag) bool {
		return flag.Names()[0] == "state-url" || flag.Names()[0] == "state-lease"
	}
	return &cli.Command{
		Name:  "relay",
		Usage: "give replicas a routed binary log",
		Description: "Replicas log in with the source's own accounts, by GTID or by file and position. " +
			"SIGHUP reloads; SIGTERM stops.\n\nExample:\n" +
			"   tableroute relay --route 'sales.*=archive.{table}' --source 127.0.0.1:3306 --state-dir relay-state",
		Flags:  slices.DeleteFunc(flags, sharesLedger),
		Action: action(runRelay),
	}
}

func runRelay(in invocation) error {
	if in.config.State.Dir == "" || in.config.State.URL != "" {
		return usagef("relay keeps a ledger of its own, which describes its stream; give --state-dir, and no state.url")
	}
	relay := &session.Relay{}
	err := listener{
		invocation: in, flag: "source", upstream: func(c *config.Config) dburl.URL { return c.Source },
		ledger: func() (_ *routing.Ledger, err error) {
			relay.Journal, err = binlog.OpenJournal(in.Context.Context, in.config.State.Dir)
			if err != nil {
				return nil, err
			}
			return relay.Journal.Ledger(), nil
		},
		adapt: func(c *config.Config, settings *proxy.Settings) error {
			settings.Session.Relay, settings.Session.AllowFilePosition = relay, c.Relay.AllowFilePosition
			return nil
		},
	}.run()
	if relay.Journal != nil {
		err = errors.Join(err, relay.Journal.Close())
	}
	return err
}

package main

import (
	"github.com/urfave/cli/v2"

	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/internal/dburl"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "run the proxy, which renames what clients send to a server",
		Description: "Clients log in with the target's own accounts. SIGHUP reloads; SIGTERM drains.\n\nExample:\n" +
			"   tableroute serve --route 'sales.*=archive.{table}' --target 127.0.0.1:3306 --state-dir state",
		Flags: listenerFlags(
			setting("target", "pass statements on to the server at `ADDR`: host:port, or a mysql:// URL with TLS options"),
			setting("event-loops", "on Linux, carry connections on an event loop for each core"),
			setting("move-on-reload", "let a reload move what the new rules place elsewhere; --target needs a login"),
			setting("move-hold-timeout", "give such a reload up if transactions take longer than `TIME` to end"),
			setting("source", "before starting, check the rules against the tables at `URL`"),
			setting("capture", "record the traffic in `DIR`, for tableroute replay"),
			setting("capture-max-bytes", "end the capture when its folder holds `SIZE`"),
		),
		Action: action(func(in invocation) error {
			if err := in.checkSource(); err != nil {
				return err
			}
			shadow := &shadowing{invocation: in}
			return listener{
				invocation: in, flag: "target", upstream: func(c *config.Config) dburl.URL { return c.Target },
				attach: shadow.attach, adapt: shadow.adapt,
			}.run()
		}),
	}
}

package main

import (
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/tableroute/tableroute/cmd/internal/clock"
	"github.com/tableroute/tableroute/cmd/internal/status"
)

const (
	clearScreen = "\x1b[H\x1b[2J"
	pipeWidth   = 200
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:        "status",
		Usage:       "show what a running serve, relay, follow or apply is doing",
		Description: "Example:\n   tableroute status --admin 127.0.0.1:9307 --watch",
		Flags: withSharedFlags(
			setting("admin", "read the admin port at `ADDR`"),
			setting("watch", "show it again and again, until interrupted"),
			setting("interval", "measure rates over `TIME`"),
			setting("json", "print JSON, one line for each interval"),
		),
		Action: action(runStatus),
	}
}

func runStatus(in invocation) error {
	settings := in.config.Status
	switch {
	case in.config.Admin == "":
		return usagef("status needs the running command's admin port; give --admin host:port")
	case settings.Interval <= 0:
		return usagef("--interval must be a time such as 1s")
	}
	ctx, stop := signal.NotifyContext(in.Context.Context, syscall.SIGTERM, os.Interrupt)
	defer stop()
	watcher, err := status.NewWatcher(ctx, in.config.Admin)
	for err == nil && clock.Sleep(ctx, settings.Interval) == nil {
		now, readErr := watcher.Next(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case readErr != nil && settings.Watch: // It may be restarting.
			in.log.Warn(readErr.Error())
		case readErr != nil:
			return readErr
		case settings.Watch:
			err = printStatus(in, now)
		default:
			return printStatus(in, now)
		}
	}
	return err
}

func printStatus(in invocation, now status.Status) error {
	out := in.App.Writer
	if in.config.Status.JSON {
		return json.NewEncoder(out).Encode(now)
	}
	before, width := "", pipeWidth
	if file, isFile := out.(*os.File); isFile && isTerminal(out) {
		width, _, _ = term.GetSize(int(file.Fd())) // Without one, the narrowest is used.
	}
	if in.config.Status.Watch {
		before = map[bool]string{true: clearScreen, false: "\n"}[isTerminal(out)]
	}
	_, err := io.WriteString(out, before+now.Text(width))
	return err
}

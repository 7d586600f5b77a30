package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/follow"
)

func followCommand() *cli.Command {
	return &cli.Command{
		Name:  "follow",
		Usage: "copy servers to the routed tables, and keep applying their binary logs",
		Description: "It goes on where it left off after any stop or crash. SIGTERM stops it.\n\nExample:\n" +
			"   tableroute follow --route 'shop.*=shop_eu' --source mysql://reader@db-eu:3306 " +
			"--target mysql://writer@warehouse:3306 --state-dir state",
		Flags: withSharedFlags(append(stateFlags(),
			setting("source", "copy and follow the server at `URL`; for several, write [[origins]] in the config"),
			setting("target", "write to the server at `URL`"),
			setting("until-caught-up", "exit 0 once the target has all that the sources had at the start"),
			setting("start-at", "copy nothing, since the target is at `POSITION`: FILE:OFFSET or a GTID set"),
			setting("skip", "pass over the transaction at `POSITION`, as its error names it"),
			setting("copy-workers", "copy `N` chunks of each origin at once"),
			setting("status-schema", "keep the checkpoints in this `SCHEMA` of the target"),
			setting("admin", "serve position, lag and rates over HTTP on `ADDR`"),
		)...),
		Action: action(runFollow),
	}
}

func runFollow(in invocation) error {
	ctx, stop := signal.NotifyContext(in.Context.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	progress := newCopyDisplay(in)
	in.log = progress.logger()
	options, err := followOptions(in)
	if err != nil {
		return err
	}
	if options.Ledger, err = in.openLedger(); err != nil {
		return err
	}
	defer options.Ledger.Close()
	for _, source := range options.Sources {
		router := in.router.ForOrigin(source.Origin)
		if err := options.Ledger.For(router).Validate(router); err != nil {
			return err
		}
	}
	follower := follow.New(options)
	stopAdmin, err := in.serveAdmin(follower.Engine().Handler(in.lostLines))
	if err != nil {
		return err
	}
	defer stopAdmin()
	stopProgress := progress.watch(follower)
	outcomes, err := follower.Run(ctx)
	stopProgress()
	return errors.Join(err, reportOutcomes(in, outcomes, err == nil))
}

func followOptions(in invocation) (follow.Options, error) {
	c := in.config
	options := follow.Options{
		Target: c.Target, Router: in.router, StatusSchema: c.Apply.StatusSchema, SpoolDir: c.State.Dir,
		CopyWorkers: c.Follow.CopyWorkers, UntilCaughtUp: c.Follow.UntilCaughtUp, Skip: c.Follow.Skip, Log: in.log,
	}
	switch {
	case len(c.Servers()) == 0:
		return options, usagef("follow needs a source; give --source mysql://user:password@host:port, or [[origins]]")
	case c.Target.User == "":
		return options, usagef("follow needs a target and an account; give --target mysql://user:password@host:port")
	case c.Follow.CopyWorkers < 1:
		return options, usagef("--copy-workers must be at least 1")
	}
	for _, server := range c.Servers() {
		source := follow.Source{Origin: server.Name, URL: server.Source}
		if server.Source.User == "" {
			return options, usagef("follow must log in to its source; write mysql://user:password@%s",
				server.Source.Address)
		}
		if server.StartAt != "" {
			position, err := binlog.ParsePosition(server.StartAt)
			if err != nil {
				return options, usagef("start-at: %w", err)
			}
			source.StartAt = &position
		}
		options.Sources = append(options.Sources, source)
	}
	return options, nil
}

// reportOutcomes fails a run that was to catch up and was stopped first, since a cut-over may depend on its exit code.
func reportOutcomes(in invocation, outcomes []follow.Outcome, clean bool) error {
	behind := false
	for _, outcome := range outcomes {
		state := "stopped at " + outcome.Position
		switch {
		case outcome.CaughtUp:
			state = "caught up at " + outcome.Position
		case outcome.Position == "":
			state = "stopped before it was following; run it again to go on"
		}
		behind = behind || !outcome.CaughtUp
		if _, err := fmt.Fprintf(in.App.Writer, "%s: %s\n", cmp.Or(outcome.Origin, "source"), state); err != nil {
			return err
		}
	}
	if behind && clean && in.config.Follow.UntilCaughtUp {
		return errors.New("stopped before it had caught up")
	}
	return nil
}

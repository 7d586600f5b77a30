package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/tableroute/tableroute/cmd/internal/apply/debezium"
	"github.com/tableroute/tableroute/internal/config"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "apply Debezium change events to the routed tables, each exactly once",
		ArgsUsage: "[FILE]",
		Description: "Reads FILE or standard input. Each table's events, its schema changes among them, must be in order:\n" +
			"an event from before what a table already has is passed over as a repeat.\n\n" +
			"Example:\n   tableroute apply --route 'sales.*=archive.{table}' --target mysql://user@127.0.0.1:3306 --state-dir state changes.jsonl",
		Flags: withSharedFlags(append(stateFlags(),
			setting("target", "write to the server at `URL`"),
			setting("dry-run", "print the statements and change nothing"),
			setting("status-schema", "record what is applied in this `SCHEMA` of the target"),
			setting("ignore-server-id", "compare positions although the source's log holds events of several servers"),
			setting("decimal-mode", "the connector's decimal.handling.mode: `MODE` is precise, string or double"),
			setting("binary-mode", "the connector's binary.handling.mode: `MODE` is bytes, base64, base64-url-safe or hex"),
			setting("time-mode", "the connector's time.precision.mode: `MODE` is adaptive_time_microseconds, adaptive, connect, isostring, microseconds or nanoseconds"),
			setting("bigint-unsigned-mode", "the connector's bigint.unsigned.handling.mode: `MODE` is long or precise"),
		)...),
		Action: action(applyEvents),
	}
}

func applyEvents(in invocation) error {
	settings := in.config.Apply
	if in.config.Target.IsZero() || in.config.Target.User == "" {
		return usagef("apply needs a server and an account; give --target mysql://user:password@host:port")
	}
	source, err := in.openEvents()
	if err != nil {
		return err
	}
	defer source.Close()
	options := debezium.Options{
		Target:         in.config.Target,
		Router:         in.router,
		StatusSchema:   settings.StatusSchema,
		IgnoreServerID: settings.IgnoreServerID,
		Modes:          debezium.Modes{Decimal: settings.DecimalMode, Binary: settings.BinaryMode, Time: settings.TimeMode, BigintUnsigned: settings.BigintUnsignedMode},
		Notice:         func(text string) { in.log.Warn(text) },
	}
	if !settings.DryRun || hasLedger(in.config.State) {
		if options.Ledger, err = in.openLedger(); err != nil {
			return err
		}
		defer options.Ledger.Close()
	}
	heading, screen := "Applied", in.App.ErrWriter
	if settings.DryRun {
		options.DryRun, heading, screen = in.App.Writer, "-- Dry run: would apply", io.Discard
	}
	spinner := eventSpinner(screen)
	options.Progress = func(s debezium.Summary) { _ = spinner.Set(s.Rows + s.SchemaChanges + s.Repeats + s.Filtered + s.Other) }

	ctx, stop := signal.NotifyContext(in.Context.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	s, err := debezium.Run(ctx, source, options)
	_ = spinner.Finish()
	if err != nil && s == (debezium.Summary{}) {
		return err
	}
	_, failure := fmt.Fprintf(in.App.Writer, "%s %d row changes and %d schema changes; passed over %d repeats, %d filtered events and %d that change no table.\n",
		heading, s.Rows, s.SchemaChanges, s.Repeats, s.Filtered, s.Other)
	return errors.Join(err, failure)
}

// hasLedger keeps a dry run from creating a state folder.
func hasLedger(state config.State) bool {
	files, err := os.ReadDir(state.Dir)
	return state.URL != "" || len(files) > 0 || err != nil && !errors.Is(err, os.ErrNotExist)
}

// eventSpinner counts events on a terminal, and is silent elsewhere.
func eventSpinner(screen io.Writer) *progressbar.ProgressBar {
	if file, ok := screen.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		screen = io.Discard
	}
	return progressbar.NewOptions(-1,
		progressbar.OptionSetWriter(screen),
		progressbar.OptionSetDescription("applying"),
		progressbar.OptionSetItsString("events"),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0), // the library's own ticker races with Set
	)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/move"
	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/proxy"
	"github.com/tableroute/tableroute/routing"
)

func moveCommand() *cli.Command {
	return &cli.Command{
		Name:  "move",
		Usage: "move tables on the target to where changed rules send them",
		Description: "Stop whatever writes to the target first. After a crash, run it again.\n\nExample:\n" +
			"   tableroute move --config new.toml --target mysql://admin@db:3306 --state-dir state --dry-run",
		Flags: withSharedFlags(append([]cli.Flag{
			setting("target", "move the objects on the server at `URL`"),
			setting("dry-run", "check and print the plan, and change nothing"),
		}, stateFlags()...)...),
		Action: action(runMove),
	}
}

func runMove(in invocation) (err error) {
	switch {
	case in.config.Target.User == "":
		return usagef("move must log in to the target; give --target mysql://user:password@host:port")
	case !in.config.State.IsSet():
		return usagef("move needs the ledger; give --state-dir or --state-url")
	case in.config.State.URL == "" && !hasLedgerFile(in.config.State.Dir):
		return usagef("%s holds no ledger; give the --state-dir of the proxy or applier", in.config.State.Dir)
	}
	ledger, err := in.openAnyLedger()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ledger.Close()) }()
	m, err := move.Prepare(in.Context.Context, in.config.Target, ledger, in.router)
	if err != nil {
		return err
	}
	defer m.Close()
	if err := m.Err(); err != nil {
		return err
	}

	text, outcome := m.Text(), "Moved."
	if m.Resumed {
		text = "Finishing an earlier move:\n" + text
	}
	if _, err := io.WriteString(in.App.Writer, text); err != nil {
		return err
	}
	if in.config.Move.DryRun {
		outcome = "Nothing was changed."
	} else if err := m.Run(in.Context.Context); err != nil {
		return errors.Join(err, move.Unfinished(ledger.For(in.router)))
	}
	if m.Empty() {
		outcome = "Nothing to move."
	}
	_, err = fmt.Fprintln(in.App.Writer, outcome)
	return err
}

// onlineAttempts is how often a reload tries to finish a move that it has begun.
const onlineAttempts = 3

// moveOnReload has the proxy hold its clients and move what the new rules place elsewhere, if the config allows it.
func (in invocation) moveOnReload(c *config.Config, ledger *routing.Ledger, settings *proxy.Settings) error {
	switch {
	case in.Command.Name != "serve", !move.Needed(ledger, settings.Router), !c.Move.OnReload && c.Target.User == "":
		return nil
	case c.Target.User == "":
		return errors.New("move.on-reload must log in to the target; write target as mysql://user:password@host:port")
	}
	// A plan with problems is refused before any client is held.
	m, err := move.Prepare(context.Background(), c.Target, ledger, settings.Router)
	if err != nil {
		return err
	}
	m.Close()
	if !c.Move.OnReload {
		return m.RecordIfDone()
	}
	if err := errors.Join(m.Err(), m.AwaitAlone()); err != nil {
		return err
	}
	router := settings.Router
	settings.HoldTimeout = c.Move.HoldTimeout
	settings.Move = func() error {
		for attempt := 1; ; attempt++ {
			err := in.moveOnce(c.Target, ledger, router)
			if err == nil || move.Unfinished(ledger.For(router)) == nil {
				return err
			}
			if attempt == onlineAttempts {
				// Under either rules, clients would find tables without their triggers.
				in.log.Fatal("stopping, as the move cannot be finished; run tableroute move with the new rules",
					zap.Error(err))
			}
			in.log.Warn("the move failed halfway; trying again", zap.Error(err))
			time.Sleep(time.Second)
		}
	}
	return nil
}

func (in invocation) moveOnce(target dburl.URL, ledger *routing.Ledger, router *routing.Router) error {
	m, err := move.Prepare(context.Background(), target, ledger, router)
	if err != nil {
		return err
	}
	defer m.Close()
	for line := range strings.Lines(m.Text()) {
		in.log.Info("moving", zap.String("step", strings.TrimSpace(line)))
	}
	return m.Run(context.Background())
}

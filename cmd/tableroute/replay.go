package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tableroute/tableroute/cmd/internal/shadow"
	"github.com/tableroute/tableroute/cmd/internal/shadow/replay"
	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
	"github.com/tableroute/tableroute/routing"
)

// replayPatience is how long the server may be out of reach, as for a restart.
const replayPatience = time.Minute

func replayCommand() *cli.Command {
	return &cli.Command{
		Name:      "replay",
		Usage:     "play captured traffic on a server, and report what differs",
		ArgsUsage: "DIR",
		Description: "DIR is what serve --capture wrote. The server must hold the data as it was when the capture " +
			"began.\n\nExample:\n   tableroute replay capture --target mysql://tester@db2:3306 --html report.html",
		Flags: withSharedFlags(
			setting("target", "play the traffic on the server at `URL`"),
			setting("source", "ask the server at `URL`, on which it was captured, for the plans of slower statements"),
			setting("speed", "play at `N` times the recorded pace, or max"),
			setting("html", "also write the report as a page to `FILE`"),
			setting("json", "print the report as JSON"),
			setting("samples", "put sample statements, with their values, in the report"),
			setting("reads-only", "leave out all that writes"),
			setting("sample-rate", "play only this `SHARE` of the reads, such as 0.1"),
			setting("timeout", "allow a statement `TIME`, on top of ten times what it took"),
			setting("same-server", "stay off the captured tables although the server is another, as in a cluster"),
			setting("no-fence", "write the captured tables although the server is the one that they were captured on"),
			setting("state-dir", "keep the replay's own ledger under `DIR`, and not in memory"),
		),
		Action: action(runReplay),
	}
}

func runReplay(in invocation) error {
	c := in.config.Replay
	switch {
	case in.Args().Len() != 1:
		return usagef("replay takes one folder, the one that serve --capture wrote")
	case in.config.Target.User == "":
		return usagef("replay needs a server and an account; give --target mysql://user:password@host:port")
	case c.Timeout <= 0:
		return usagef("--timeout must be above 0")
	}
	if info, err := os.Stat(filepath.Dir(c.HTML)); err != nil || !info.IsDir() {
		return usagef("--html: there is no folder %s", filepath.Dir(c.HTML))
	}
	ctx, stop := signal.NotifyContext(in.Context.Context, syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait for the report
	ledger, err := openReplayLedger(ctx, in)
	if err != nil {
		return err
	}
	defer ledger.Close()
	document, err := shadow.Play(ctx, shadow.PlayOptions{
		Dir: in.Args().First(), Original: in.config.Source, Logger: in.log,
		Shadow: replay.Side{URL: in.config.Target, Router: in.router, Ledger: ledger},
		Settings: replay.Settings{
			Timeout: c.Timeout, CompareResults: true, ReadsOnly: c.ReadsOnly, SampleRate: float64(c.SampleRate),
			Samples: c.Samples, SameServer: c.SameServer, NoFence: c.NoFence, Speed: float64(c.Speed),
			Patience: replayPatience,
		},
	})
	if errors.Is(err, shadow.ErrNoCapture) {
		return usageError{err}
	}
	if err != nil {
		return err
	}
	return printReplay(in, document)
}

// openReplayLedger never opens a proxy's ledger, although the same config may serve both.
func openReplayLedger(ctx context.Context, in invocation) (*routing.Ledger, error) {
	if in.config.State.Dir == "" {
		return routing.NewLedger(), nil
	}
	return routing.OpenLedger(ctx, routing.LedgerOptions{Dir: filepath.Join(in.config.State.Dir, "replay")})
}

func printReplay(in invocation, document *report.Document) error {
	c, write := in.config.Replay, document.WriteText
	if c.JSON {
		write = document.WriteJSON
	}
	if err := write(in.App.Writer); err != nil {
		return err
	}
	if c.HTML != "" {
		var page bytes.Buffer
		if err := errors.Join(document.WriteHTML(&page), os.WriteFile(c.HTML, page.Bytes(), 0o600)); err != nil {
			return fmt.Errorf("cannot write the page: %w", err)
		}
	}
	if document.Verdict != report.Match && document.Verdict != report.Slower {
		return fmt.Errorf("the verdict is %q: %s", document.Verdict, document.Summary)
	}
	return nil
}

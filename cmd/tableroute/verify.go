package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/tableroute/tableroute/cmd/internal/verify"
	"github.com/tableroute/tableroute/routing"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:  "verify",
		Usage: "compare each source table with its routed table",
		Description: "Example:\n" +
			"   tableroute verify --config routes.toml --source mysql://reader@db1:3306 --target mysql://reader@db2:3306",
		Flags: withSharedFlags(
			setting("source", "read the source tables from the server at `URL`"),
			setting("target", "read the routed tables from the server at `URL` (the server itself, not a proxy)"),
			setting("tables", "compare only the source tables that `MATCHER` takes, such as 'sales.*'"),
			setting("allow-extra-rows", "accept rows that only the target has, as in an archive"),
			setting("workers", "use `N` connections to each server"),
			setting("chunk-rows", "compare `N` rows with each query"),
			setting("show-rows", "name up to `N` differing rows of each table"),
		),
		Action: action(runVerify),
	}
}

func runVerify(in invocation) error {
	options, err := verifyOptions(in)
	if err != nil {
		return err
	}
	comparison, err := verify.Open(in.Context.Context, options)
	if err != nil {
		return err
	}
	defer comparison.Close()

	report := verify.Report{Unrouted: comparison.Unrouted}
	if comparison.Len() == 0 {
		return errors.New("the source has no table to compare; check the rules, [filter] rules, --tables and the account's SELECT privilege")
	}
	bar := rowsBar(in.App.ErrWriter, comparison.EstimatedRows)
	var done int64
	progress := func(rows int64) {
		done += rows
		_ = bar.Set64(min(done, comparison.EstimatedRows))
	}
	var writeErr error
	err = comparison.Run(in.Context.Context, progress, func(result *verify.Result) {
		_ = bar.Clear()
		_, writeErr = io.WriteString(in.App.Writer, report.Add(result))
	})
	_ = bar.Clear()
	if err != nil || writeErr != nil {
		return errors.Join(err, writeErr)
	}
	if _, err := io.WriteString(in.App.Writer, report.Summary()); err != nil {
		return err
	}
	if report.Failed > 0 {
		return fmt.Errorf("%d of %d tables differ or could not be compared", report.Failed, comparison.Len())
	}
	return nil
}

func verifyOptions(in invocation) (verify.Options, error) {
	settings := in.config.Verify
	if in.config.Source.IsZero() || in.config.Target.IsZero() {
		return verify.Options{}, usagef("verify needs both --source and --target, each as mysql://user:password@host:port")
	}
	if settings.Workers == 0 || settings.ChunkRows == 0 {
		return verify.Options{}, usagef("--workers and --chunk-rows must be 1 or more")
	}
	selection, err := routing.New(routing.Config{CaseSensitive: in.config.CaseSensitive, Scope: settings.Tables})
	if err != nil {
		return verify.Options{}, usagef("--tables: %w", err)
	}
	return verify.Options{
		Router:         in.router,
		Source:         func(ctx context.Context) (*client.Conn, error) { return in.config.Source.Dial(ctx) },
		Target:         func(ctx context.Context) (*client.Conn, error) { return in.config.Target.Dial(ctx) },
		Include:        selection.InScope,
		AllowExtraRows: settings.AllowExtraRows,
		Workers:        settings.Workers,
		ChunkRows:      settings.ChunkRows,
		ShowRows:       settings.ShowRows,
	}, nil
}

// rowsBar returns a progress bar that draws only on a terminal. As rows is an estimate, the bar stops just short of full.
func rowsBar(stderr io.Writer, rows int64) *progressbar.ProgressBar {
	if file, ok := stderr.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		stderr = io.Discard
	}
	return progressbar.NewOptions64(rows+1,
		progressbar.OptionSetWriter(stderr),
		progressbar.OptionSetDescription("comparing"),
		progressbar.OptionSetItsString("rows"),
		progressbar.OptionShowIts(),
		progressbar.OptionThrottle(100*time.Millisecond))
}

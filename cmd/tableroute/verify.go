package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/verify"
	"github.com/tableroute/tableroute/routing"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:  "verify",
		Usage: "compare each source table with its routed table",
		Description: "Example:\n" +
			"   tableroute verify --config routes.toml --source mysql://reader@db1:3306 " +
			"--target mysql://reader@db2:3306",
		Flags: withSharedFlags(
			setting("source", "read the source tables from the server at `URL`"),
			setting("target", "read the routed tables from the server at `URL` (the server itself, not a proxy)"),
			setting("tables", "compare only the source tables that `MATCHER` takes, such as 'sales.*'"),
			setting("allow-extra-rows", "accept rows that only the target has, as in an archive"),
			setting("ignore-columns", "leave out this `COLUMN`, also written table.column or schema.table.column"),
			setting("where", "compare only the rows that meet this SQL `CONDITION`"),
			setting("repair", "write SQL that makes the target equal to `FILE`; verify itself only reads"),
			setting("json", "print the report as JSON"),
			setting("settle", "a row differs once it has stayed so for `TIME` beyond the target's lag; "+
				"0 if nothing writes"),
			setting("max-lag", "fail a table rather than wait for a target that is more than `TIME` behind"),
			setting("status-schema", "read how far follow has come in this `SCHEMA` of the target"),
			setting("max-rate", "compare at most `N` rows each second"),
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
	repairFile := in.config.Verify.Repair
	if repairFile != "" {
		if options.Repair, err = verify.NewRepair(repairFile); err != nil {
			return usageError{err}
		}
		defer options.Repair.Close()
	}
	comparison, err := verify.Open(in.Context.Context, options)
	if err != nil {
		return err
	}
	defer comparison.Close()
	if comparison.Len() == 0 {
		return errors.New("the source has no table to compare; " +
			"check the rules, [filter] rules, --tables and the account's SELECT privilege")
	}

	report, err := printComparison(in, comparison)
	if err != nil {
		return err
	}
	if repairFile != "" {
		if err := options.Repair.Finish(); err != nil {
			return err
		}
		in.log.Info("wrote the repair file", zap.String("file", repairFile), zap.Int64("rows", options.Repair.Rows))
	}
	if report.Failed > 0 {
		return fmt.Errorf("%d of %d tables differ or could not be compared", report.Failed, comparison.Len())
	}
	return nil
}

// printComparison prints each table as it is done, or all at the end as JSON.
func printComparison(in invocation, comparison *verify.Comparison) (*verify.Report, error) {
	report := &verify.Report{Unrouted: comparison.Unrouted, Notes: comparison.Notes}
	text := in.App.Writer
	if in.config.Verify.JSON {
		text = io.Discard
	}
	bar := rowsBar(in.App.ErrWriter, comparison.EstimatedRows)
	var done int64
	progress := func(rows int64) {
		done += rows
		_ = bar.Set64(min(done, comparison.EstimatedRows))
	}
	var writeErr error
	err := comparison.Run(in.Context.Context, progress, func(result *verify.Result) {
		_ = bar.Clear()
		_, writeErr = io.WriteString(text, report.Add(result))
	})
	_ = bar.Clear()
	if err != nil || writeErr != nil {
		return nil, errors.Join(err, writeErr)
	}
	if in.config.Verify.JSON {
		return report, newJSONEncoder(in.App.Writer).Encode(report.Document())
	}
	_, err = io.WriteString(text, report.Summary())
	return report, err
}

func verifyOptions(in invocation) (verify.Options, error) {
	settings := in.config.Verify
	if in.config.Source.IsZero() || in.config.Target.IsZero() {
		return verify.Options{}, usagef("verify needs both --source and --target, " +
			"each as mysql://user:password@host:port")
	}
	if settings.Workers == 0 || settings.ChunkRows == 0 {
		return verify.Options{}, usagef("--workers and --chunk-rows must be 1 or more")
	}
	selection, err := routing.New(routing.Config{CaseSensitive: in.config.CaseSensitive, Scope: settings.Tables})
	if err != nil {
		return verify.Options{}, usagef("--tables: %w", err)
	}
	var ignored []string
	for _, list := range settings.IgnoreColumns {
		for name := range strings.SplitSeq(list, ",") {
			ignored = append(ignored, strings.TrimSpace(name))
		}
	}
	return verify.Options{
		Router: in.router, Source: in.config.Source, Target: in.config.Target,
		Tables: settings.Tables, Include: selection.InScope, IgnoreColumns: ignored, Where: settings.Where,
		AllowExtraRows: settings.AllowExtraRows, ShowRows: settings.ShowRows,
		Workers: settings.Workers, ChunkRows: settings.ChunkRows, MaxRate: settings.MaxRate,
		Settle: settings.Settle, MaxLag: settings.MaxLag, StatusSchema: in.config.Apply.StatusSchema,
		Notice: func(text string) { in.log.Info(text) },
	}, nil
}

// rowsBar returns a progress bar that draws only on a terminal. As rows is an estimate, it stops short of full.
func rowsBar(stderr io.Writer, rows int64) *progressbar.ProgressBar {
	if !isTerminal(stderr) {
		stderr = io.Discard
	}
	return progressbar.NewOptions64(rows+1,
		progressbar.OptionSetWriter(stderr),
		progressbar.OptionSetDescription("comparing"),
		progressbar.OptionSetItsString("rows"),
		progressbar.OptionShowIts(),
		progressbar.OptionThrottle(100*time.Millisecond))
}

package main

import (
	"errors"

	"github.com/urfave/cli/v2"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/check"
	"github.com/tableroute/tableroute/cmd/internal/move"
	"github.com/tableroute/tableroute/internal/dburl"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:  "check",
		Usage: "validate the rules, show where each table would go, or adopt existing tables",
		Description: "Exits 1 if it finds conflicts, over-long names, ambiguous schemas, a misspelt filter or, given a\n" +
			"ledger, rules that would move a table.\n\nExamples:\n" +
			"   tableroute check --config routes.toml\n" +
			"   tableroute check --config routes.toml --source 'mysql://reader@db1:3306?password-env=PASSWORD'\n" +
			"   tableroute check --config routes.toml --adopt --target mysql://admin:secret@db2:3306 --state-dir state",
		Flags: withSharedFlags(append([]cli.Flag{
			setting("source", "list the route of every table of the server at `URL`"),
			setting("adopt", "record the target's tables as owned, and release those that are gone"),
			setting("target", "the server at `URL` holds the routed tables"),
			setting("json", "print the report as JSON"),
		}, stateFlags()...)...),
		Action: action(runCheck),
	}
}

func runCheck(in invocation) error {
	report, err := makeReport(in)
	if err != nil {
		return err
	}
	if in.config.Check.JSON {
		err = newJSONEncoder(in.App.Writer).Encode(report)
	} else {
		_, err = in.App.Writer.Write(report.Text())
	}
	return errors.Join(err, report.Err())
}

func makeReport(in invocation) (*check.Report, error) {
	if _, err := in.config.ShadowRouter(); err != nil {
		return nil, usageError{err}
	}
	options := check.Options{Router: in.router, Source: in.config.Source, Target: in.config.Target}
	switch {
	case options.Source.User == "" && in.IsSet("source") && !options.Source.IsZero():
		return nil, usagef("check must log in to the source; write --source mysql://user:password@%s", options.Source)
	case options.Source.User == "": // The bare address in a relay's config.
		options.Source = dburl.URL{}
	}
	options.Adopt = in.config.Check.Adopt
	switch {
	case options.Adopt && options.Target.User == "":
		return nil, usagef("--adopt must log in to the target; give --target mysql://user:password@host:port")
	case options.Adopt && !in.config.State.IsSet():
		return nil, usagef("--adopt needs the proxy's ledger; give --state-dir or --state-url")
	case !options.Adopt && in.config.State.URL == "" && !hasLedgerFile(in.config.State.Dir):
		return check.Run(in.Context.Context, options)
	}
	// Not in.openLedger: rules that would move a table are what the check is there to find.
	open := in.openLedgerCopy
	if options.Adopt || in.config.State.URL != "" {
		open = in.openAnyLedger
	}
	ledger, err := open()
	if err != nil && !options.Adopt && !in.IsSet("state-dir") && !in.IsSet("state-url") {
		// A config is often checked far from its ledger.
		in.log.Warn("the rules were not held against the ledger", zap.Error(err))
		return check.Run(in.Context.Context, options)
	}
	if err != nil {
		return nil, err
	}
	options.Ledger = ledger.For(in.router)
	if err := move.Unfinished(options.Ledger); err != nil {
		return nil, errors.Join(err, ledger.Close())
	}
	report, err := check.Run(in.Context.Context, options)
	return report, errors.Join(err, ledger.Close())
}

// checkSource is the check that serve makes at start, if the config has a source to log in to.
func (in invocation) checkSource() error {
	if in.config.Source.User == "" {
		return nil
	}
	report, err := check.Run(in.Context.Context, check.Options{Router: in.router, Source: in.config.Source, Target: in.config.Target})
	if err != nil {
		return err
	}
	report.Tolerate()
	for _, note := range report.Notes {
		in.log.Warn(note.Message)
	}
	for _, problem := range report.Problems {
		in.log.Error(problem.Message)
	}
	in.log.Info("checked the rules against the source", zap.Stringer("source", in.config.Source), zap.Int("tables", len(report.Tables)))
	return report.Err()
}

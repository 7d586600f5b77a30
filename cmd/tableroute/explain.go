package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "print SQL as the target would receive it, with no server",
		ArgsUsage: "[SQL]",
		Description: "Without SQL it reads a script from standard input. Exits 1 if a statement would be " +
			"refused.\n\nExamples:\n" +
			"   tableroute explain --route 'sales.*=archive.{schema}_{table}' 'SELECT orders.id FROM sales.orders'\n" +
			"   tableroute explain --config routes.toml --database sales -v < schema.sql",
		Flags: withSharedFlags(
			setting("database", "read bare names as tables of `SCHEMA`"),
			setting("server-version", "read SQL as the server with this `VERSION` does, "+
				"such as 10.11.6-MariaDB (default: 8.4)"),
			setting("verbose", "list each name and the rule that took it, on standard error", "v"),
		),
		Action: action(runExplain),
	}
}

func runExplain(in invocation) error {
	script, err := explainInput(in)
	if err != nil {
		return err
	}
	options := in.config.Explain
	session := rewrite.New(in.router, rewrite.Options{}).NewSession(options.ServerVersion, nil)
	session.Assume(rewrite.Context{Schema: options.Database})

	explained := map[routing.Name]bool{}
	routed, refusal := session.Script(script, func(step *rewrite.Step) {
		for _, notice := range step.Notices {
			in.log.Warn(notice)
		}
		printPolicies(in.App.ErrWriter, in.router, step.Routes(), explained)
		if options.Verbose {
			printRoutes(in.App.ErrWriter, step.Routes())
		}
	})
	if len(routed) > 0 && !bytes.HasSuffix(routed, []byte("\n")) {
		routed = append(routed, '\n')
	}
	_, err = in.App.Writer.Write(routed)
	return errors.Join(refusal, err)
}

func explainInput(in invocation) ([]byte, error) {
	switch arguments := in.Args().Slice(); {
	case len(arguments) > 1 && strings.HasPrefix(arguments[1], "-"):
		return nil, usagef("flags go before the SQL")
	case len(arguments) > 1:
		return nil, usagef("explain takes its SQL as one argument; put it in quotes")
	case len(arguments) == 1 && arguments[0] != "-":
		return []byte(arguments[0]), nil
	}
	script, err := io.ReadAll(in.App.Reader)
	if bytes.HasPrefix(script, []byte("\xFF\xFE")) || bytes.HasPrefix(script, []byte("\xFE\xFF")) {
		return nil, usagef("the script is UTF-16, which no server reads; save it as UTF-8")
	}
	return bytes.TrimPrefix(script, []byte("\uFEFF")), err
}

func printRoutes(w io.Writer, routes []rewrite.Route) {
	for _, route := range routes {
		why := fmt.Sprintf("rule %d", route.Rule)
		switch {
		case route.Source == route.Target && route.Rule == 0:
			why = "no rule"
		case route.Rule == 0:
			why = "follows its schema or table"
		}
		_, _ = fmt.Fprintf(w, "%s -> %s (%s)\n", route.Source, route.Target, why)
	}
}

// printPolicies says once for each table what its rule does besides renaming it, which the SQL does not show.
func printPolicies(w io.Writer, router *routing.Router, routes []rewrite.Route, explained map[routing.Name]bool) {
	for _, route := range routes {
		policy, err := router.Policy(route.Source)
		if route.Rule == 0 || explained[route.Source] || err != nil {
			continue
		}
		explained[route.Source] = true
		say := func(format string, args ...any) {
			_, _ = fmt.Fprintf(w, "%s: %s\n", route.Source, fmt.Sprintf(format, args...))
		}
		if policy.Merge {
			say("follow and apply merge its rows into %s, with %s = %q",
				route.Target, merged.Column, merged.Tag(router.Origin(), route.Source))
		}
		if policy.Sharing() == routing.ByKey {
			say("follow and apply settle conflicts in %s by %s", route.Target, policy.Conflict)
		}
		switch {
		case policy.HistoryUpdates:
			say("rows that leave it, and the old versions of updated rows, are kept in the history %s", policy.History)
		case policy.HasHistory():
			say("rows that leave it are kept in the history %s", policy.History)
		}
	}
}

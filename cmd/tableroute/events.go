package main

import (
	"io"
	"os"

	"github.com/urfave/cli/v2"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/rewrite/debezium"
)

func eventsCommand() *cli.Command {
	return &cli.Command{
		Name:      "events",
		Usage:     "rename schemas and tables inside Debezium change events",
		ArgsUsage: "[FILE]",
		Description: "Reads FILE or standard input, and writes the same bytes with routed names to standard output." +
			"\n\nExample:\n   tableroute events --route 'sales.*=archive.{table}' changes.jsonl",
		Flags:  withSharedFlags(stateFlags()...),
		Action: action(routeEvents),
	}
}

func routeEvents(in invocation) error {
	source, err := in.openEvents()
	if err != nil {
		return err
	}
	defer source.Close()
	var options debezium.Options
	if in.config.State.IsSet() {
		options.Ledger, err = in.openLedger()
		if err != nil {
			return err
		}
		defer options.Ledger.Close()
	}
	summary, err := debezium.Copy(in.App.Writer, source, in.router, options)
	if summary.Filtered > 0 {
		in.log.Info("filters left events out",
			zap.Int("filtered", summary.Filtered), zap.Int("written", summary.Written))
	}
	return err
}

// openEvents opens the file that the command line names, or else standard input.
func (in invocation) openEvents() (io.ReadCloser, error) {
	path := in.Args().First()
	if in.NArg() > 1 {
		return nil, usagef("%s takes one file, after its flags; join several with cat", in.Command.Name)
	}
	if path == "" || path == "-" {
		return io.NopCloser(in.App.Reader), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usageError{err}
	}
	return file, nil
}

// Command tableroute is a MySQL-protocol proxy that renames schemas and tables in flight.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/tableroute/tableroute/internal/logqueue"
	"github.com/tableroute/tableroute/internal/spelling"
)

// version is set by the linker in release builds.
var version string

const (
	exitFailure = 1 // a finding or a failure
	exitUsage   = 2 // bad usage or config
)

// usageError is a mistake in the command line or the config.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func commands() []*cli.Command {
	return withOriginFlag(slices.Concat(
		group("Carry traffic", serveCommand(), relayCommand(), eventsCommand()),
		group("Copy rows", followCommand(), applyCommand()),
		group("Inspect", explainCommand(), checkCommand(), verifyCommand(), statusCommand()),
		group("Operate", moveCommand(), replayCommand(), completionCommand()),
	))
}

func group(name string, members ...*cli.Command) []*cli.Command {
	for _, command := range members {
		command.Category = name
	}
	return members
}

func main() {
	// A closed stderr must not end the process. A closed stdout shows as an error where it is written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(run(newApp(), os.Args))
}

// run returns the exit code.
func run(app *cli.App, args []string) int {
	dropEmptyVariables()
	err := app.Run(flagsFirst(app, args))
	if err == nil {
		return 0
	}
	// Queued like a log line, so that a pipe which nobody reads cannot keep the process from ending.
	stderr := logqueue.New(app.ErrWriter, func(uint64) []byte { return nil })
	_, _ = fmt.Fprintln(stderr, "tableroute:", err)
	stderr.Close()
	if errors.As(err, new(usageError)) || errors.As(err, new(cli.ExitCoder)) {
		return exitUsage
	}
	return exitFailure
}

func newApp() *cli.App {
	app := &cli.App{
		Name:    "tableroute",
		Usage:   "rename MySQL schemas and tables in flight",
		Version: buildVersion(),
		Description: "Example:\n" +
			"   tableroute serve --route 'sales.*=archive.{schema}_{table}' --target 127.0.0.1:3306 --state-dir state",
		Commands:             commands(),
		Action:               unknownCommand,
		OnUsageError:         flagBeforeCommand,
		ExitErrHandler:       func(*cli.Context, error) {},
		EnableBashCompletion: true,
		SliceFlagSeparator:   "\n", // A matcher may hold commas.
		Reader:               os.Stdin,
		Writer:               os.Stdout,
		ErrWriter:            os.Stderr,
	}
	for _, command := range app.Commands {
		command.OnUsageError, command.HideHelpCommand = badFlag, true
	}
	return app
}

func unknownCommand(c *cli.Context) error {
	if !c.Args().Present() {
		return errors.Join(cli.ShowAppHelp(c), usagef("name a command"))
	}
	var names []string
	for _, command := range c.App.Commands {
		names = append(names, command.Name)
	}
	return usagef("unknown command %q; the nearest is %s", c.Args().First(), spelling.Nearest(c.Args().First(), names))
}

func badFlag(c *cli.Context, err error, _ bool) error {
	var known []string
	for _, flag := range c.Command.Flags {
		known = append(known, flag.Names()...)
	}
	// A command that failed to parse has no arguments of its own, so they are taken from its parent.
	for _, arg := range c.Lineage()[1].Args().Tail() {
		flag, _, _ := strings.Cut(arg, "=")
		if name, long := strings.CutPrefix(flag, "--"); long && name != "" && !slices.Contains(known, name) {
			return usagef("unknown flag %s; the nearest is --%s; see %s --help",
				flag, spelling.Nearest(name, known), c.Command.HelpName)
		}
	}
	return usagef("%w; see %s --help", err, c.Command.HelpName)
}

func flagBeforeCommand(_ *cli.Context, err error, _ bool) error {
	return usagef("%w; flags go after the command, see tableroute --help", err)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

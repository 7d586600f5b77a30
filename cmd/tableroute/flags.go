package main

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/routing"
)

// setting returns the flag for a field of config.Config, with its default and its TABLEROUTE_* variable.
// A `WORD` in usage names the value.
func setting(name, usage string, aliases ...string) cli.Flag {
	s, ok := config.Default().Setting(name)
	if !ok {
		panic("config.Config has no field for --" + name)
	}
	switch s.Kind() {
	case reflect.Bool:
		return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, EnvVars: variable(name), Value: s.String() != ""}
	case reflect.Slice:
		return &cli.StringSliceFlag{Name: name, Aliases: aliases, Usage: usage, EnvVars: variable(name)}
	default:
		return &cli.StringFlag{Name: name, Aliases: aliases, Usage: usage, EnvVars: variable(name), DefaultText: s.String()}
	}
}

const variablePrefix = "TABLEROUTE_"

func variable(flag string) []string {
	return []string{variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// dropEmptyVariables keeps a variable that a container's template left empty from overriding the file.
func dropEmptyVariables() {
	for _, assignment := range os.Environ() {
		if name, value, _ := strings.Cut(assignment, "="); strings.HasPrefix(name, variablePrefix) && value == "" {
			_ = os.Unsetenv(name)
		}
	}
}

// withSharedFlags returns a command's own flags among those that every command has.
func withSharedFlags(own ...cli.Flag) []cli.Flag {
	return slices.Concat([]cli.Flag{
		&cli.StringFlag{Name: "config", Usage: "read rules and settings from `FILE`, which may be a TiCDC changefeed file", EnvVars: variable("config"), TakesFile: true},
		setting("route", "add the `RULE` matcher=schema.table, such as 'sales.*=archive.{table}'"),
	}, own, []cli.Flag{
		setting("log-level", "log from this `LEVEL` up: debug, info, warn or error"),
		setting("log-format", "log in this `FORMAT`: text, json, or auto for text on a terminal"),
	})
}

// withOriginFlag adds --origin to the commands that read rules, except follow, which works for all origins at once.
func withOriginFlag(commands []*cli.Command) []*cli.Command {
	isRoute := func(flag cli.Flag) bool { return flag.Names()[0] == "route" }
	for _, command := range commands {
		if at := slices.IndexFunc(command.Flags, isRoute); at >= 0 {
			flag := setting("origin", "act for the source server called `NAME`, in rules and in the ledger")
			command.Flags = slices.Insert(command.Flags, at+1, flag)
		}
	}
	return commands
}

// stateFlags returns the flags that say where the ledger lives.
func stateFlags() []cli.Flag {
	return []cli.Flag{
		setting("state-dir", "keep the ledger, which records who owns each table, in `DIR`"),
		setting("state-url", "keep the ledger in the MySQL server at `URL`, to share it between proxies"),
		setting("state-lease", "trust a shared ledger's copy for this `DURATION` when its server is out of reach (default: 10s)"),
	}
}

// invocation is a command line with its config loaded and checked.
type invocation struct {
	*cli.Context
	config *config.Config
	router *routing.Router
	log    *zap.Logger
	// lostLines counts the log lines that were dropped.
	lostLines prometheus.Collector
}

// action adapts the body of a command that has the shared flags.
func action(body func(invocation) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if !c.Command.Args && c.Command.ArgsUsage == "" && c.Args().Present() {
			return usagef("%s takes flags only, such as --config FILE; see %s --help",
				c.Command.Name, c.Command.HelpName)
		}
		settings, router, err := loadConfig(c)
		if err != nil {
			return err
		}
		log, queue := newLogger(settings.Log, c.App.ErrWriter)
		defer queue.Close()
		if ignored := settings.Ignored(); len(ignored) > 0 {
			log.Info("ignoring TiCDC keys that have no meaning here", zap.Strings("keys", ignored))
		}
		return body(invocation{c, settings, router, log, lostLinesMetric(queue)})
	}
}

// loadConfig reads the file and lays variables and flags over it. Calling it again is a reload.
func loadConfig(c *cli.Context) (*config.Config, *routing.Router, error) {
	settings, err := config.Load(c.String("config"))
	if err != nil {
		return nil, nil, usageError{err}
	}
	for _, flag := range c.Command.Flags {
		name := flag.Names()[0]
		if !c.IsSet(name) {
			continue
		}
		for _, s := range settings.Settings(name) {
			if err := applyFlag(c, name, s); err != nil {
				return nil, nil, usagef("--%s: %w", name, err)
			}
		}
	}
	if err := errors.Join(checkAddress("listen", settings.Listen), checkAddress("admin", settings.Admin)); err != nil {
		return nil, nil, err
	}
	router, err := settings.RouterFor(c.Command.Name)
	if err != nil {
		return nil, nil, usageError{err}
	}
	return settings, router, nil
}

// checkAddress refuses a port without a host, for which the network's own message is "missing port".
func checkAddress(key, address string) error {
	if _, err := strconv.Atoi(address); err == nil {
		return usagef("%s needs a host too, such as 127.0.0.1:%s", key, address)
	}
	return nil
}

func applyFlag(c *cli.Context, name string, s config.Setting) error {
	switch s.Kind() {
	case reflect.Bool:
		return s.Set(strconv.FormatBool(c.Bool(name)))
	case reflect.Slice:
		return s.Set(slices.DeleteFunc(slices.Clone(c.StringSlice(name)), func(line string) bool { return line == "" })...)
	default:
		return s.Set(c.String(name))
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium"
	"github.com/tableroute/tableroute/cmd/internal/apply/kafka"
	"github.com/tableroute/tableroute/internal/config"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "apply Debezium change events to the routed tables, each exactly once",
		ArgsUsage: "[FILE]",
		Description: "Reads Kafka, FILE or standard input. In a file or a pipe each table's events, its schema\n" +
			"changes among them, should be in order. Kafka's partitions are put in order.\n\nExamples:\n" +
			"   tableroute apply --config routes.toml --target mysql://user@db --state-dir state changes.jsonl\n" +
			"   tableroute apply --config routes.toml --target mysql://user@db --state-dir state " +
			"--kafka broker:9092 --topics 'shop.*'",
		Flags: withSharedFlags(slices.Concat(stateFlags(), []cli.Flag{
			setting("target", "write to the server at `URL`"),
			setting("admin", "serve metrics, health checks and status over HTTP on `ADDR`"),
			setting("dry-run", "print the statements and change nothing"),
			setting("status-schema", "record what is applied in this `SCHEMA` of the target"),
			setting("ignore-server-id", "compare positions although the source's log holds events of several servers"),
			setting("decimal-mode", "the connector's decimal.handling.mode: `MODE` is precise, string or double"),
			setting("binary-mode", "the connector's binary.handling.mode: `MODE` is bytes, base64, "+
				"base64-url-safe or hex"),
			setting("time-mode", "the connector's time.precision.mode: `MODE` is adaptive_time_microseconds, "+
				"adaptive, connect, isostring, microseconds or nanoseconds"),
			setting("bigint-unsigned-mode", "the connector's bigint.unsigned.handling.mode: `MODE` is long or precise"),
		}, kafkaFlags())...),
		Action: action(applyEvents),
	}
}

func kafkaFlags() []cli.Flag {
	return []cli.Flag{
		setting("kafka", "read from the Kafka cluster that has these `BROKERS`, as host:port with commas between"),
		setting("topics", "read the topics whose whole name matches the regular expression `PATTERN`"),
		setting("kafka-group", "share the topics in the consumer group `NAME` (default: one for the target)"),
		setting("kafka-session-timeout", "take over the topics of a process that is silent for this `DURATION`"),
		setting("kafka-delay", "allow an event to reach Kafka this `DURATION` after a later one"),
		setting("kafka-drain", "stop once every topic is applied to its end"),
		setting("kafka-tls", "connect to Kafka with TLS"),
		setting("kafka-tls-ca", "trust the authorities in `FILE` for Kafka"),
		setting("kafka-tls-cert", "show Kafka the certificate in `FILE`"),
		setting("kafka-tls-key", "take that certificate's key from `FILE`"),
		setting("kafka-sasl", "log in to Kafka by this `MECHANISM`: none, plain, scram-sha-256 or scram-sha-512"),
		setting("kafka-user", "log in to Kafka as `USER`"),
		setting("kafka-password", "log in to Kafka with `PASSWORD`, which is better given in the variable"),
	}
}

// eventSource applies events from somewhere.
type eventSource func(context.Context, *apply.Engine, debezium.Options) error

func applyEvents(in invocation) error {
	if in.config.Target.IsZero() || in.config.Target.User == "" {
		return usagef("apply needs a server and an account; give --target mysql://user:password@host:port")
	}
	if in.config.Kafka.Brokers != "" {
		source, err := in.kafkaSource()
		if err != nil {
			return err
		}
		return in.applyFrom(source)
	}
	if in.IsSet("topics") {
		return usagef("--topics needs a cluster; give --kafka host:port")
	}
	file, err := in.openEvents()
	if err != nil {
		return err
	}
	defer file.Close()
	return in.applyFrom(func(ctx context.Context, engine *apply.Engine, o debezium.Options) error {
		return debezium.Run(ctx, engine, file, o)
	})
}

func (in invocation) kafkaSource() (eventSource, error) {
	settings := in.config.Kafka
	switch {
	case in.NArg() > 0:
		return nil, usagef("apply reads a file or Kafka, not both; leave out the file, or --kafka and kafka.brokers")
	case settings.Topics == "":
		return nil, usagef("--kafka needs the connector's topics; give --topics 'PREFIX.*' with its topic.prefix")
	case in.config.Apply.DryRun:
		return nil, usagef("a dry run cannot join a consumer group; save some events to a file, and give that")
	case settings.SessionTimeout < time.Second:
		return nil, usagef("--kafka-session-timeout must be at least 1s")
	}
	topics, err := kafka.ParseTopics(settings.Topics)
	if err != nil {
		return nil, usagef("--topics takes a regular expression, such as 'shop.*': %w", err)
	}
	cluster, err := kafka.NewCluster(settings)
	if err != nil {
		return nil, usageError{err}
	}
	return func(ctx context.Context, engine *apply.Engine, o debezium.Options) error {
		return kafka.Run(ctx, engine, kafka.Options{
			Cluster: cluster, Topics: topics, Group: settings.Group, SessionTimeout: settings.SessionTimeout,
			Delay: settings.Delay, Drain: settings.Drain, Stream: o,
		})
	}, nil
}

func (in invocation) applyFrom(source eventSource) (err error) {
	settings := in.config.Apply
	options := apply.Options{
		Target: in.config.Target, Router: in.router, StatusSchema: settings.StatusSchema,
		Notice: func(text string) { in.log.Warn(text) },
	}
	if !settings.DryRun || hasLedger(in.config.State) {
		options.Ledger, err = in.openLedger()
		if err != nil {
			return err
		}
		defer options.Ledger.Close()
	}
	heading, screen := "Applied", in.App.ErrWriter
	if settings.DryRun {
		options.DryRun, heading, screen = in.App.Writer, "-- Dry run: would apply", io.Discard
	}
	engine := apply.New(options)
	closeAdmin, err := in.serveAdmin(engine.Handler(in.lostLines))
	if err != nil {
		return err
	}
	defer closeAdmin()

	ctx, stop := signal.NotifyContext(in.Context.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	counts := new(debezium.Counts)
	hide := showProgress(screen, counts)
	err = source(ctx, engine, debezium.Options{
		IgnoreServerID: settings.IgnoreServerID, DryRun: options.DryRun, Notice: options.Notice, Counts: counts,
		Modes: debezium.Modes{
			Decimal: settings.DecimalMode, Binary: settings.BinaryMode,
			Time: settings.TimeMode, BigintUnsigned: settings.BigintUnsignedMode,
		},
	})
	hide()
	s := counts.Summary()
	if err != nil && s == (debezium.Summary{}) {
		return err
	}
	_, failure := fmt.Fprintf(in.App.Writer, "%s %d row changes and %d schema changes; "+
		"passed over %d repeats, %d filtered events and %d that change no table.\n",
		heading, s.Rows, s.SchemaChanges, s.Repeats, s.Filtered, s.Other)
	return errors.Join(err, failure)
}

// hasLedger keeps a dry run from creating a state folder.
func hasLedger(state config.State) bool {
	files, err := os.ReadDir(state.Dir)
	return state.URL != "" || len(files) > 0 || err != nil && !errors.Is(err, os.ErrNotExist)
}

// showProgress counts events on a terminal until hide is called, and is silent elsewhere.
func showProgress(screen io.Writer, counts *debezium.Counts) (hide func()) {
	if !isTerminal(screen) {
		return func() {}
	}
	spinner, hidden := eventSpinner(screen), make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for {
			select {
			case <-time.After(100 * time.Millisecond):
				s := counts.Summary()
				_ = spinner.Set(s.Rows + s.SchemaChanges + s.Repeats + s.Filtered + s.Other)
			case <-hidden:
				_ = spinner.Finish()
				return
			}
		}
	})
	return func() {
		close(hidden)
		showing.Wait()
	}
}

func eventSpinner(screen io.Writer) *progressbar.ProgressBar {
	return progressbar.NewOptions(-1,
		progressbar.OptionSetWriter(screen),
		progressbar.OptionSetDescription("applying"),
		progressbar.OptionSetItsString("events"),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0), // the library's own ticker races with Set
	)
}

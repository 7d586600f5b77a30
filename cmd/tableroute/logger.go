package main

import (
	"io"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/internal/logqueue"
)

// newLogger writes text for people at a terminal, and JSON for anything else. It never blocks; close the queue to
// wait for the last lines.
func newLogger(settings config.Log, out io.Writer) (*zap.Logger, *logqueue.Queue) {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if settings.Format == "text" || settings.Format == "auto" && isTerminal(out) {
		format.EncodeTime, format.EncodeLevel = zapcore.TimeEncoderOfLayout("15:04:05.000"), zapcore.CapitalLevelEncoder
		encoder = zapcore.NewConsoleEncoder(format)
	}
	queue := logqueue.New(out, func(lost uint64) []byte {
		entry := zapcore.Entry{Level: zap.WarnLevel, Time: time.Now(), Message: "stderr did not take some log lines"}
		line, _ := encoder.EncodeEntry(entry, []zap.Field{zap.Uint64("lost", lost)}) // Neither encoder fails.
		return line.Bytes()
	})
	level, _ := zapcore.ParseLevel(settings.Level) // The config admits only valid levels.
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(queue), level), zap.WithFatalHook(exitHook{queue})), queue
}

// exitHook ends the process once a fatal line is out.
type exitHook struct{ queue *logqueue.Queue }

func (h exitHook) OnWrite(*zapcore.CheckedEntry, []zapcore.Field) {
	h.queue.Close()
	os.Exit(exitFailure)
}

// lostLinesMetric is for the admin port of every command that has one.
func lostLinesMetric(queue *logqueue.Queue) prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "tableroute_log_lines_lost_total",
		Help: "Log lines that stderr did not take.",
	}, func() float64 { return float64(queue.Lost()) })
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

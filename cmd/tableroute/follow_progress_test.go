package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// visibleLine returns what a terminal shows of text without line feeds, where a carriage return starts to overwrite.
func visibleLine(text string) string {
	var line []rune
	for part := range strings.SplitSeq(text, "\r") {
		written := []rune(part)
		line = append(written, line[min(len(written), len(line)):]...)
	}
	return strings.TrimSpace(string(line))
}

func TestTheCopysBarEstimatesAndMakesRoomForTheLog(t *testing.T) {
	var screen strings.Builder
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", SkipLineEnding: true})
	log := zap.New(zapcore.NewCore(encoder, zapcore.AddSync(&screen), zap.InfoLevel))
	display := &copyDisplay{log: log, terminal: &screen, since: time.Now().Add(-time.Hour)}

	// Rows that an earlier run copied count as progress, but not as speed.
	display.show(100, 700, 1000, true)
	if got := visibleLine(screen.String()); !regexp.MustCompile(`^copied 800 rows, 2h\w+ left +80%`).MatchString(got) {
		t.Errorf("the bar is %q", got)
	}
	display.show(900, 700, 1000, true)
	if got := visibleLine(screen.String()); !strings.HasPrefix(got, "copied 1600 rows  99%") {
		t.Errorf("past the estimated total, the bar is %q", got)
	}
	display.logger().Info("copied")
	if got := visibleLine(screen.String()); got != "copied" {
		t.Errorf("the log line shows as %q", got)
	}
}

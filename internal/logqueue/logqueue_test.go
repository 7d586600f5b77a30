package logqueue

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func notice(lost uint64) []byte { return fmt.Appendf(nil, "lost %d\n", lost) }

func TestEveryLineIsWrittenOrCounted(t *testing.T) {
	reader, writer := io.Pipe()
	queue := New(writer, notice)
	const lines = 3 * capacity / 1024
	line := strings.Repeat("x", 1023) + "\n"
	for range lines { // Nobody reads yet.
		_, _ = queue.Write([]byte(line))
	}
	if queue.Lost() == 0 {
		t.Fatal("a queue of bounded size lost nothing")
	}

	read := make(chan string)
	go func() {
		text, _ := io.ReadAll(reader)
		read <- string(text)
	}()
	queue.Close()
	<-queue.done
	writer.Close()
	text := <-read
	if written := strings.Count(text, line); uint64(written)+queue.Lost() != lines {
		t.Errorf("%d written and %d lost of %d", written, queue.Lost(), lines)
	}
	if !strings.Contains(text, string(notice(queue.Lost()))) {
		t.Error("the log does not say what was lost")
	}
}

func TestClosedLog(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	queue := New(writer, notice)
	_, _ = queue.Write([]byte("line\n"))
	queue.Close()
	<-queue.done
	if queue.Lost() != 1 {
		t.Errorf("lost %d lines, want 1", queue.Lost())
	}
}

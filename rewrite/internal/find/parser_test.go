package find

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// typos returns a statement with each word in turn left out, made a closing parenthesis, or made the last.
func typos(sql string) (all []string) {
	words := strings.Fields(sql)
	for i := range words {
		for _, changed := range [][]string{
			slices.Concat(words[:i], words[i+1:]), slices.Concat(words[:i], []string{")"}, words[i+1:]), words[:i],
		} {
			all = append(all, strings.Join(changed, " "))
		}
	}
	return all
}

// sampleLines returns the lines of the rewriter's cases, without the expected output.
func sampleLines(t *testing.T) (lines []string) {
	t.Helper()
	files, err := filepath.Glob("../../testdata/sql/*")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if !strings.Contains(line, "archive") && !strings.HasPrefix(line, "error") {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func TestParsingEndsWhateverTheTypo(t *testing.T) {
	oracle := lex.ForServer("10.11.6-MariaDB")
	oracle.SetMode("ORACLE")
	dialects := []lex.Dialect{lex.ForServer(""), oracle}
	lines := sampleLines(t)

	var current atomic.Pointer[string]
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		var shape lex.Shape
		for _, line := range lines {
			for _, sql := range typos(line) {
				current.Store(&sql)
				for _, dialect := range dialects {
					shape.Scan(nil, []byte(sql), &dialect, math.MaxInt)
					_, _ = Parse(shape.Text(), &dialect, "sales") // Any answer will do.
				}
			}
		}
	}()
	for last := (*string)(nil); ; {
		select {
		case <-ended:
			return
		case <-time.After(20 * time.Second):
		}
		now := current.Load()
		if now != nil && now == last {
			t.Fatalf("the parser hangs on %s", *now)
		}
		last = now
	}
}

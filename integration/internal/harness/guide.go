package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Page is a page of the manual whose code blocks a test runs, in one scratch folder:
//
//   - A toml or json block is saved, under the name that the text before it gave last, such as `routes.toml`.
//   - An sh block is run by bash, and must succeed. If it ends in "&", it is left running.
//   - An sql block starts with "-- on NAME", and is run on the endpoint of that name.
//
// Blocks of other languages are for reading. The test fails if it leaves one of these kinds out.
type Page struct {
	// Dir is the folder in which commands run.
	Dir string
	// Env is added to the commands' environment, each as NAME=value.
	Env []string
	// On holds the endpoints that sql blocks name.
	On map[string]Endpoint

	path   string
	tools  string
	blocks []*block
}

type block struct {
	heading, language, text string
	file                    string
	ran                     bool
}

// Outcome is what the blocks under a heading left.
type Outcome struct {
	Output  string   // the stdout of those that have ended
	Process *Process // the last that was left running
}

// Guide reads a page of docs/, such as "guides/replica.md". replacements are pairs of old and new text, which
// turn the page's hosts, ports and accounts into the test's. mysql, mysqldump and mysqlbinlog are the flavor's.
func Guide(t T, path string, flavor Flavor, replacements ...string) *Page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), "docs", path))
	Check(t, err)
	page := &Page{Dir: Dir(t), On: map[string]Endpoint{}, path: path, tools: Dir(t)}
	page.blocks = parseBlocks(strings.NewReplacer(replacements...).Replace(string(text)))

	Check(t, os.Symlink(Binary(t), filepath.Join(page.tools, "tableroute")))
	for _, name := range []string{"mysql", "mysqldump", "mysqlbinlog"} {
		script := "#!/bin/sh\nexec '" + flavor.Program(t, name) + "' --no-defaults \"$@\"\n"
		Check(t, os.WriteFile(filepath.Join(page.tools, name), []byte(script), 0o700))
	}
	t.Cleanup(func() {
		for _, b := range page.blocks {
			if !b.ran && !t.Failed() {
				t.Errorf("%s: no test runs a block under %q", path, b.heading)
			}
		}
	})
	return page
}

var fileName = regexp.MustCompile("`([\\w.-]+\\.(?:toml|json))`")

func parseBlocks(page string) []*block {
	var blocks []*block
	var heading, file string
	var open *block
	for line := range strings.Lines(page) {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = &block{heading: heading, language: language, file: file}
		case isFence:
			if slices.Contains([]string{"toml", "json", "sh", "sql"}, open.language) {
				blocks = append(blocks, open)
			}
			open = nil
		case open != nil:
			open.text += line
		case strings.HasPrefix(line, "#"):
			heading = strings.TrimSpace(strings.TrimLeft(line, "#"))
		default:
			for _, match := range fileName.FindAllStringSubmatch(line, -1) {
				file = match[1]
			}
		}
	}
	return blocks
}

// Run runs the remaining blocks under a heading, in order.
func (p *Page) Run(t T, heading string) Outcome {
	t.Helper()
	outcome := p.Next(t, heading)
	for p.next(heading) != nil {
		more := p.Next(t, heading)
		outcome.Output += more.Output
		if more.Process != nil {
			outcome.Process = more.Process
		}
	}
	return outcome
}

// Next runs only the next block under a heading, so that a test can wait or look in between.
func (p *Page) Next(t T, heading string) Outcome {
	t.Helper()
	b := p.next(heading)
	if b == nil {
		t.Fatalf("%s has no block left under %q", p.path, heading)
		return Outcome{}
	}
	b.ran = true
	switch b.language {
	case "sh":
		return p.shell(t, b.text)
	case "sql":
		first, _, _ := strings.Cut(b.text, "\n")
		endpoint, known := p.On[strings.TrimSpace(strings.TrimPrefix(first, "-- on "))]
		if !known {
			t.Fatalf("%s: %q names no endpoint of the test", p.path, first)
		}
		return Outcome{Output: endpoint.Client(t, "mysql").Input(b.text).Output()}
	default:
		Check(t, os.WriteFile(filepath.Join(p.Dir, b.file), []byte(b.text), 0o600))
		return Outcome{}
	}
}

func (p *Page) next(heading string) *block {
	for _, b := range p.blocks {
		if b.heading == heading && !b.ran {
			return b
		}
	}
	return nil
}

func (p *Page) shell(t T, script string) Outcome {
	t.Helper()
	script, background := strings.CutSuffix(strings.TrimSpace(script), "&")
	if background {
		// The last command takes the shell's place, so that signals reach it.
		script = strings.ReplaceAll(script, "\\\n", " ")
		last := strings.LastIndexByte(script, '\n') + 1
		script = script[:last] + "exec env " + script[last:]
	}
	cmd := Command(t, "bash", "-e", "-o", "pipefail", "-c", script).Setenv("GORACE", "atexit_sleep_ms=0")
	cmd.Setenv("PATH", p.tools+string(os.PathListSeparator)+os.Getenv("PATH"))
	cmd.Dir, cmd.Env = p.Dir, append(cmd.Env, p.Env...)
	if background {
		return Outcome{Process: cmd.Start()}
	}
	return Outcome{Output: cmd.Output()}
}

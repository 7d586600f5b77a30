package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/internal/config"
)

const repository = "../.."

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// manualPages returns the text of the README and of each page in docs, by path.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(repository + "/docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	guides, err := filepath.Glob(repository + "/docs/guides/*.md")
	if err != nil {
		t.Fatal(err)
	}
	pages := map[string]string{}
	for _, path := range slices.Concat(paths, guides, []string{repository + "/README.md"}) {
		pages[path] = readText(t, path)
	}
	return pages
}

// captures returns the first group of each match of pattern.
func captures(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// namesInSource returns what pattern captures in the product's Go files that hold marker.
func namesInSource(t *testing.T, marker, pattern string) []string {
	t.Helper()
	var names []string
	err := filepath.WalkDir(repository, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "integration"}, entry.Name()):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			if source := readText(t, path); strings.Contains(source, marker) {
				names = append(names, captures(pattern, source)...)
			}
		}
		return nil
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found nothing like %s in the source: %v", pattern, err)
	}
	return names
}

func wantDocumented(t *testing.T, page string, names []string) {
	t.Helper()
	text := readText(t, filepath.Join(repository, page))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !regexp.MustCompile("`\\[*" + regexp.QuoteMeta(name) + "[]`{ =]").MatchString(text) {
			t.Errorf("%s does not document `%s`", page, name)
		}
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	var flags []string
	for _, command := range commands() {
		for _, flag := range command.Flags {
			if name := flag.Names()[0]; name != "help" {
				flags = append(flags, "--"+name)
			}
		}
	}
	wantDocumented(t, "docs/configuration.md", flags)
}

func TestEveryConfigKeyIsDocumented(t *testing.T) {
	keys := config.Keys()
	for i, key := range config.Keys() {
		// The members of a list of sections, such as a dispatcher's matcher, go by their own names.
		if dot := strings.LastIndexByte(key, '.'); dot >= 0 && slices.Contains(keys, key[:dot]) {
			keys[i] = key[dot+1:]
		}
	}
	wantDocumented(t, "docs/configuration.md", keys)
}

func TestMetricsMatchTheManual(t *testing.T) {
	metrics := namesInSource(t, "client_golang/prometheus", `"(tableroute_\w+)"`)
	wantDocumented(t, "docs/operations.md", metrics)
	for _, name := range captures("(?m)^\\| `(tableroute_\\w+)", readText(t, repository+"/docs/operations.md")) {
		if !slices.Contains(metrics, name) {
			t.Errorf("docs/operations.md lists %s, which is no metric", name)
		}
	}
}

func TestErrorNamesMatchTheManual(t *testing.T) {
	causes := namesInSource(t, "Cause", `\bCause(?:\s+= |\()"(\w+)"`)
	wantDocumented(t, "docs/errors.md", causes)
	for _, name := range captures("(?m)^\\| `(Err\\w+)`", readText(t, repository+"/docs/errors.md")) {
		if !slices.Contains(causes, name) {
			t.Errorf("docs/errors.md lists %s, which is no error name", name)
		}
	}
}

func TestEveryConfigExampleLoads(t *testing.T) {
	examples := 0
	for path, text := range manualPages(t) {
		for _, example := range captures("(?s)```toml\n(.*?)```", text) {
			examples++
			if err := loadExample(filepath.Join(t.TempDir(), "example.toml"), example); err != nil {
				t.Errorf("%s: %v\n%s", path, err, example)
			}
		}
	}
	if examples == 0 {
		t.Error("found no config example")
	}
}

func loadExample(path, text string) error {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	settings, err := config.Load(path)
	if err != nil {
		return err
	}
	if _, err := settings.Router(); err != nil {
		return err
	}
	_, err = settings.ShadowRouter()
	return err
}

func TestCommandLinesInTheManualUseRealFlags(t *testing.T) {
	for _, command := range commands() {
		known := []string{"help"}
		for _, flag := range command.Flags {
			known = append(known, flag.Names()...)
		}
		for path, text := range manualPages(t) {
			for _, line := range captures("\\btableroute "+command.Name+"( (?:\\\\\n|[^\n`|&;])*)", text) {
				for _, flag := range captures(` --([a-z][\w-]*)`, line) {
					if !slices.Contains(known, flag) {
						t.Errorf("%s: %s has no flag --%s", path, command.Name, flag)
					}
				}
			}
		}
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages := manualPages(t)
	for path, text := range pages {
		for _, link := range captures(`\]\(([\w./#-]+)\)`, text) {
			file, anchor, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: the link %s leads nowhere", path, link)
			}
		}
	}
}

func anchors(page string) []string {
	punctuation := regexp.MustCompile(`[^\w -]`)
	headings := captures(`(?m)^#+ (.*)`, page)
	for i, heading := range headings {
		headings[i] = strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	}
	return headings
}

package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// table is a TOML table as the library parses it.
type table = map[string]any

// document is the text of a config file, kept to say on which line a fault lies.
type document struct {
	path  string
	lines []string
}

func readDocument(path string) (document, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return document{}, fmt.Errorf("cannot read the config: %w", err)
	}
	// A byte order mark announces UTF-8 or, from Windows tools, UTF-16.
	text, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), text)
	if err != nil {
		return document{}, fmt.Errorf("%s: cannot be decoded; save it as UTF-8: %w", path, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	return document{path, strings.Split(string(text), "\n")}, nil
}

// parse reads the first lines of the document.
func (d document) parse(lines int) (table, error) {
	root := table{}
	_, err := toml.Decode(strings.Join(d.lines[:lines], "\n")+"\n", &root)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		// The library's fuller message quotes the line, which may hold a password.
		return nil, fmt.Errorf("%s:%d: not valid TOML: %s%s", d.path, syntax.Position.Line, syntax.Message,
			syntaxHint(syntax.Message))
	}
	return root, err
}

func syntaxHint(message string) string {
	switch {
	case strings.Contains(message, `\u00a0`):
		return "; replace the no-break space, which comes with text from a web page, with a plain one"
	case strings.Contains(message, "got '`'"):
		return "; remove the ``` lines, which are Markdown"
	case strings.Contains(message, "invalid escape"):
		return "; put text with backslashes in 'single quotes'"
	case strings.Contains(message, "expected value"):
		return `; put text in straight "quotes"`
	case strings.Contains(message, "invalid UTF-8"):
		return "; save the file as UTF-8"
	}
	return ""
}

// resolve returns a path from the file as seen from the working directory.
func (d document) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.path), path)
}

// keyPath leads to a value: the keys on the way, and after each list of tables a position in it.
type keyPath []string

func (p keyPath) with(steps ...string) keyPath { return slices.Concat(p, steps) }

// String returns the dotted key without positions.
func (p keyPath) String() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(p), func(step string) bool {
		_, err := strconv.Atoi(step)
		return err == nil
	}), ".")
}

// depthIn returns how many steps of the path a parsed document holds.
func (p keyPath) depthIn(node any) int {
	for depth, step := range p {
		position, err := strconv.Atoi(step)
		if tables, ok := tablesOf(node); ok && err == nil && position < len(tables) {
			node = tables[position]
		} else if t, ok := node.(table); ok && t[step] != nil {
			node = t[step]
		} else {
			return depth
		}
	}
	return len(p)
}

// fault puts the file and the line of a key before err. If the key's value spans lines, text picks one.
func (d document) fault(at keyPath, text string, err error) error {
	return fmt.Errorf("%s:%d: %w", d.path, d.lineOf(at, text), err)
}

// lineOf finds a key by parsing ever shorter beginnings of the file, as the library keeps no positions.
// For a key that is missing it finds the table that lacks it.
func (d document) lineOf(at keyPath, text string) int {
	whole, _ := d.wholeLines(len(d.lines))
	depth := at.depthIn(whole)
	last := sort.Search(len(d.lines), func(lines int) bool {
		root, _ := d.wholeLines(lines)
		return at.depthIn(root) == depth
	})
	_, before := d.wholeLines(last - 1)
	mentions := regexp.MustCompile(`(^|[\s"'{,])` + regexp.QuoteMeta(strings.ToValidUTF8(text, "")) + `(["']|\s*=)`) // as a string or a key
	holdsText := func(line string) bool {
		line = strings.TrimSpace(line)
		return text != "" && !strings.HasPrefix(line, "#") && mentions.MatchString(line)
	}
	return before + 1 + max(0, slices.IndexFunc(d.lines[before:last], holdsText))
}

// wholeLines parses as many lines as it can, up to limit, without ending inside a value.
func (d document) wholeLines(limit int) (root table, lines int) {
	for lines = limit; lines > 0; lines-- {
		if root, err := d.parse(lines); err == nil {
			return root, lines
		}
	}
	return nil, 0
}

package jsonspan

import (
	"fmt"
	"strings"
)

// SyntaxError is input that is not JSON, or is beyond a limit.
type SyntaxError struct {
	Offset  int
	Path    string // the members that enclose the fault, joined by dots
	Problem string // never quotes the input, which may be row data
}

func (e *SyntaxError) Error() string {
	if e.Path == "" {
		return e.Problem
	}
	return "field " + e.Path + ": " + e.Problem
}

// node is one value or member name. A container's children follow it directly.
type node struct {
	start, end int32
	next       int32 // the first node after this one's children
	kind       Kind
	escaped    bool
}

// Parse checks the value that starts at an offset, and reads no further than it must.
// Its error is a *SyntaxError or the stream's own.
func (w *Window) Parse(offset int) (Value, error) {
	index := int32(len(w.nodes))
	if _, problem := w.value(offset, 0); problem != nil {
		if problem.Offset >= len(w.data) && w.Err() != nil {
			return Value{}, w.Err()
		}
		return Value{}, problem
	}
	return Value{w, index}, nil
}

// SkipSpace returns the first offset from this one on that is not white space.
func (w *Window) SkipSpace(offset int) int {
	for {
		if c := w.peek(offset); c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return offset
		}
		offset++
	}
}

// peek returns 0, which is valid nowhere in JSON, past the end of the stream.
func (w *Window) peek(offset int) byte {
	if offset < len(w.data) {
		return w.data[offset]
	}
	c, _ := w.At(offset)
	return c
}

func (w *Window) expected(offset int, what string) *SyntaxError {
	if offset >= len(w.data) {
		return &SyntaxError{Offset: offset, Problem: "the input ends in the middle of a JSON value"}
	}
	return &SyntaxError{Offset: offset, Problem: "not valid JSON: expected " + what}
}

func (w *Window) value(start, depth int) (end int, problem *SyntaxError) {
	index := len(w.nodes)
	if index >= MaxValues {
		problem := fmt.Sprintf("the event holds more than the limit of %d values", MaxValues)
		return 0, &SyntaxError{Offset: start, Problem: problem}
	}
	w.nodes = append(w.nodes, node{})
	n := node{start: int32(start)}
	switch w.peek(start) {
	case '"':
		n.kind = String
		end, n.escaped, problem = w.text(start)
	case '{':
		n.kind = Object
		end, problem = w.container(start, '}', depth+1)
	case '[':
		n.kind = Array
		end, problem = w.container(start, ']', depth+1)
	case 't':
		n.kind = Bool
		end, problem = w.word(start, "true")
	case 'f':
		n.kind = Bool
		end, problem = w.word(start, "false")
	case 'n':
		n.kind = Null
		end, problem = w.word(start, "null")
	default:
		n.kind = Number
		end, problem = w.number(start)
	}
	n.end, n.next = int32(end), int32(len(w.nodes))
	w.nodes[index] = n
	return end, problem
}

func (w *Window) container(start int, closer byte, depth int) (int, *SyntaxError) {
	if depth > MaxDepth {
		problem := fmt.Sprintf("the event is nested deeper than the limit of %d levels", MaxDepth)
		return 0, &SyntaxError{Offset: start, Problem: problem}
	}
	at := w.SkipSpace(start + 1)
	if w.peek(at) == closer {
		return at + 1, nil
	}
	for {
		var problem *SyntaxError
		if closer == '}' {
			at, problem = w.member(at, depth)
		} else {
			at, problem = w.value(at, depth)
		}
		if problem != nil {
			return 0, problem
		}
		switch at = w.SkipSpace(at); w.peek(at) {
		case ',':
			at = w.SkipSpace(at + 1)
		case closer:
			return at + 1, nil
		default:
			return 0, w.expected(at, "a comma or "+string(closer))
		}
	}
}

// pathDepth keeps the path in an error short, and out of the inside of row values.
const pathDepth = 3

func (w *Window) member(start, depth int) (int, *SyntaxError) {
	if w.peek(start) != '"' {
		return 0, w.expected(start, "a field name in double quotes")
	}
	nameEnd, problem := w.value(start, depth)
	if problem != nil {
		return 0, problem
	}
	colon := w.SkipSpace(nameEnd)
	if w.peek(colon) != ':' {
		return 0, w.expected(colon, "a colon")
	}
	end, problem := w.value(w.SkipSpace(colon+1), depth)
	if problem != nil && depth <= pathDepth {
		problem.Path = strings.TrimSuffix(fmt.Sprintf("%.64s.%s", w.data[start+1:nameEnd-1], problem.Path), ".")
	}
	return end, problem
}

func (w *Window) word(start int, word string) (int, *SyntaxError) {
	for i := range len(word) {
		if w.peek(start+i) != word[i] {
			return 0, w.expected(start+i, "a value")
		}
	}
	return start + len(word), nil
}

func (w *Window) number(at int) (end int, problem *SyntaxError) {
	if w.peek(at) == '-' {
		at++
	}
	if w.peek(at) == '0' {
		at++
	} else if at, problem = w.digits(at, "a value"); problem != nil {
		return 0, problem
	}
	if w.peek(at) == '.' {
		at, problem = w.digits(at+1, "a digit")
		if problem != nil {
			return 0, problem
		}
	}
	if c := w.peek(at); c != 'e' && c != 'E' {
		return at, nil
	}
	if c := w.peek(at + 1); c == '+' || c == '-' {
		at++
	}
	return w.digits(at+1, "a digit")
}

func (w *Window) digits(start int, what string) (int, *SyntaxError) {
	at := start
	for w.peek(at)-'0' <= 9 {
		at++
	}
	if at == start {
		return 0, w.expected(at, what)
	}
	return at, nil
}

var endsPlainText = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\'
	}
	return table
}()

func (w *Window) text(start int) (end int, escaped bool, problem *SyntaxError) {
	for at := start + 1; ; {
		for data := w.data; at < len(data) && !endsPlainText[data[at]]; {
			at++
		}
		switch c := w.peek(at); {
		case c == '"':
			return at + 1, escaped, nil
		case c == '\\':
			escaped = true
			at, problem = w.escape(at + 1)
			if problem != nil {
				return 0, false, problem
			}
		case c < ' ':
			return 0, false, w.expected(at, "a closing quote")
		}
	}
}

func (w *Window) escape(at int) (int, *SyntaxError) {
	if c := w.peek(at); c != 'u' {
		if strings.IndexByte(escapeLetters, c) < 0 {
			return 0, w.expected(at, "an escape after the backslash")
		}
		return at + 1, nil
	}
	for i := at + 1; i <= at+4; i++ {
		if c := w.peek(i); c-'0' > 9 && (c|0x20)-'a' > 5 {
			return 0, w.expected(i, `four hexadecimal digits after \u`)
		}
	}
	return at + 5, nil
}

package jsonspan

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Kind is the JSON type of a value.
type Kind uint8

// The kinds. Missing is that of the zero Value, which stands for an absent member.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"nothing", "null", "a boolean", "a number", "a string", "an array", "an object"}[k]
}

// Value is a checked JSON value in a Window.
type Value struct {
	window *Window
	index  int32
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v.window == nil {
		return Missing
	}
	return v.window.nodes[v.index].kind
}

// Empty reports whether the value is missing or null.
func (v Value) Empty() bool { return v.Kind() <= Null }

// Span returns the value's offsets in its window.
func (v Value) Span() (start, end int) {
	n := &v.window.nodes[v.index]
	return int(n.start), int(n.end)
}

// Raw returns the value as it was written, or nil if it is missing.
func (v Value) Raw() []byte {
	if v.window == nil {
		return nil
	}
	start, end := v.Span()
	return v.window.data[start:end]
}

// Members yields the names and values of an object, and nothing for other kinds.
func (v Value) Members() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		if v.Kind() != Object {
			return
		}
		nodes := v.window.nodes
		for i := v.index + 1; i < nodes[v.index].next; i = nodes[i+1].next {
			if !yield(Value{v.window, i}.Text(), Value{v.window, i + 1}) {
				return
			}
		}
	}
}

// Elements yields the values of an array, and nothing for other kinds.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		nodes := v.window.nodes
		for i := v.index + 1; i < nodes[v.index].next; i = nodes[i].next {
			if !yield(Value{v.window, i}) {
				return
			}
		}
	}
}

// Get returns an object's first member of that name.
func (v Value) Get(name string) Value {
	for key, member := range v.Members() {
		if string(key) == name {
			return member
		}
	}
	return Value{}
}

const (
	escapeLetters  = `"\/bfnrt`
	escapeMeanings = "\"\\/\b\f\n\r\t"
)

// Text returns a string's content, which may alias the window, and nil for other kinds.
// Nothing is replaced: bytes that are not UTF-8 stay, and half a surrogate pair
// becomes such a byte, so utf8.Valid tells whether the text is sound.
func (v Value) Text() []byte {
	if v.Kind() != String {
		return nil
	}
	raw := v.Raw()
	raw = raw[1 : len(raw)-1]
	if !v.window.nodes[v.index].escaped {
		return raw
	}
	return unescape(raw)
}

func unescape(raw []byte) []byte {
	text := make([]byte, 0, len(raw))
	for {
		plain, rest, found := bytes.Cut(raw, []byte{'\\'})
		text = append(text, plain...)
		switch {
		case !found:
			return text
		case rest[0] == 'u':
			text, raw = appendCodePoint(text, rest[1:])
		default:
			text, raw = append(text, escapeMeanings[strings.IndexByte(escapeLetters, rest[0])]), rest[1:]
		}
	}
}

func appendCodePoint(text, digits []byte) (extended, rest []byte) {
	r, rest := codeUnit(digits), digits[4:]
	if !utf16.IsSurrogate(r) {
		return utf8.AppendRune(text, r), rest
	}
	if bytes.HasPrefix(rest, []byte(`\u`)) {
		r = utf16.DecodeRune(r, codeUnit(rest[2:]))
		if r != utf8.RuneError {
			return utf8.AppendRune(text, r), rest[6:]
		}
	}
	return append(text, 0xff), rest
}

func codeUnit(digits []byte) rune {
	unit, _ := strconv.ParseUint(string(digits[:4]), 16, 16) // Parse checked the digits
	return rune(unit)
}

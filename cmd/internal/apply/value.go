package apply

import (
	"math"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

type kind uint8

const (
	kindAbsent kind = iota
	kindNull
	kindInt
	kindUint
	kindFloat
	kindDecimal
	kindTemporal
	kindText
	kindBytes
	kindLiteral
	kindInvalidEnum
	kindPatch
)

// Value is one column's value in a row image. The zero Value is absent, as from a minimal image.
// It borrows its bytes, which must stay as they are only until [Writer.Add] returns.
type Value struct {
	bytes  []byte
	number uint64
	kind   kind
}

// Null is SQL's NULL.
func Null() Value { return Value{kind: kindNull} }

// Int is a signed integer.
func Int(n int64) Value { return Value{kind: kindInt, number: uint64(n)} }

// Uint is an unsigned integer or a BIT. It may also be the number of an ENUM or SET, except in a merged table,
// whose members may be numbered otherwise.
func Uint(n uint64) Value { return Value{kind: kindUint, number: n} }

// Float is a DOUBLE, or a FLOAT that was widened without rounding.
func Float(f float64) Value { return Value{kind: kindFloat, number: math.Float64bits(f)} }

// Decimal is a number as a server prints it, such as -12.50 or 1e-7.
func Decimal(digits []byte) Value { return Value{kind: kindDecimal, bytes: digits} }

// Temporal is a DATE, TIME or DATETIME as a server prints it, or a TIMESTAMP in UTC.
func Temporal(text []byte) Value { return Value{kind: kindTemporal, bytes: text} }

// Text is a string in its field's charset. It also serves for JSON, and for the labels of an ENUM or SET.
func Text(text []byte) Value { return Value{kind: kindText, bytes: text} }

// Bytes is a binary string, a geometry or a vector, in the form in which a server stores it.
func Bytes(content []byte) Value { return Value{kind: kindBytes, bytes: content} }

// Literal is a constant that the source has checked and written as SQL itself. Equal keys must be spelled alike.
func Literal(sql []byte) Value { return Value{kind: kindLiteral, bytes: sql} }

// InvalidEnum is the empty value that a server outside strict mode stores for a label that an ENUM lacks.
func InvalidEnum() Value { return Value{kind: kindInvalidEnum} }

// isAbsent reports whether the image lacks the column.
func (v Value) isAbsent() bool { return v.kind == kindAbsent }

// JSONOp is one of the ways in which a binary log changes a part of a document.
type JSONOp uint8

// The operations of a JSONEdit.
const (
	JSONReplace JSONOp = iota
	JSONInsert
	JSONRemove
)

// JSONEdit is one step of a partial JSON update.
type JSONEdit struct {
	Op    JSONOp
	Path  string
	Value Value // JSON as Text in UTF-8, or a Literal of type JSON; absent for JSONRemove
}

// JSONPatch is the column's present value with edits made to it, for the After image of an Update.
func JSONPatch(edits []JSONEdit) Value {
	var calls, arguments []byte
	for _, edit := range edits {
		calls = append([]byte(edit.function()+"("), calls...)
		arguments = append(append(arguments, ','), sqltext.String(edit.Path)...)
		switch edit.Value.kind {
		case kindAbsent:
		case kindLiteral:
			arguments = append(append(arguments, ','), edit.Value.bytes...)
		default:
			arguments = append(arguments, ",JSON_EXTRACT("...)
			arguments = append(appendQuoted(arguments, edit.Value.bytes), ",'$')"...)
		}
		arguments = append(arguments, ')')
	}
	// The number is where the column's name belongs.
	return Value{kind: kindPatch, number: uint64(len(calls)), bytes: append(calls, arguments...)}
}

func (e JSONEdit) function() string {
	switch {
	case e.Op == JSONReplace:
		return "JSON_REPLACE"
	case e.Op == JSONRemove:
		return "JSON_REMOVE"
	case strings.HasSuffix(e.Path, "]"):
		return "JSON_ARRAY_INSERT"
	default:
		return "JSON_INSERT"
	}
}

// escapes holds the letter that follows a backslash, for each byte that needs one.
var escapes = [256]byte{0: '0', '\n': 'n', '\r': 'r', 0x1a: 'Z', '\'': '\'', '\\': '\\'}

// appendQuoted relies on the writer's session, which reads UTF-8 and takes backslashes as escapes.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '\'')
	start := 0
	for i, b := range text {
		if escapes[b] != 0 {
			dst = append(append(dst, text[start:i]...), '\\', escapes[b])
			start = i + 1
		}
	}
	return append(append(dst, text[start:]...), '\'')
}

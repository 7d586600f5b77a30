package apply

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// column writes one field's values for a column of the target.
type column struct {
	inspect.Column
	quoted     string
	typeName   string
	introducer string // of its text; empty for UTF-8
	absent     string // what an INSERT gives it if the image does not
	inKey      bool
	castsJSON  bool // its type is MySQL's JSON, which equals no string

	// These are limits past which a server rounds or cuts in silence, even in strict mode; -1 is none.
	decimals int
	length   int
}

func newColumn(definition inspect.Column, field Field, server Server) column {
	c := column{Column: definition, quoted: sqltext.Identifier(definition.Name), decimals: -1, length: -1}
	c.typeName, c.absent = definition.TypeName(), "DEFAULT"
	c.castsJSON = c.typeName == "json" && !server.MariaDB
	if field.Charset != "" && !strings.HasPrefix(field.Charset, "utf8") {
		c.introducer = "_" + strings.Map(keepWordLetter, field.Charset) + " "
	}
	size, scale := definition.Size()
	switch definition.Class() {
	case inspect.ClassNumber:
		c.decimals = scale
	case inspect.ClassTime:
		c.decimals = size
	}
	if c.typeName == "varchar" {
		c.length = size
	}
	return c
}

func keepWordLetter(r rune) rune {
	if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
		return r
	}
	return -1
}

var (
	errNull     = errors.New("the value is null and the column is NOT NULL")
	errDecimals = errors.New("the value has more decimal places than the column keeps")
	errLength   = errors.New("the value is too long")
	errNumber   = errors.New("the value is not a number")
	errTime     = errors.New("the value has a time of day")
	errFloat    = errors.New("the value has more digits than the column keeps")
)

// check refuses a value that the server would store as another without an error.
func (c *column) check(v *Value) error {
	switch v.kind {
	case kindNull:
		if !c.Nullable {
			return errNull // The server would put the time or the next number in some columns.
		}
	case kindDecimal, kindTemporal:
		return c.checkDigits(v.bytes)
	case kindFloat:
		f := math.Float64frombits(v.number)
		if c.typeName == "float" && float64(float32(f)) != f {
			return errFloat
		}
		if c.decimals >= 0 {
			var digits [32]byte
			return c.checkDigits(strconv.AppendFloat(digits[:0], f, 'f', -1, 64))
		}
	case kindText:
		// Only trailing spaces are cut in silence.
		if c.length >= 0 && len(v.bytes) > c.length && c.introducer == "" && utf8.RuneCount(v.bytes) > c.length {
			return errLength
		}
	}
	return nil
}

func (c *column) checkDigits(text []byte) error {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	if c.decimals >= 0 && len(bytes.TrimRight(fraction, "0")) > c.decimals && !bytes.ContainsAny(fraction, "eE") {
		return errDecimals
	}
	if c.typeName == "date" && len(text) > len("2006-01-02") && len(bytes.Trim(text[len("2006-01-02"):], " 0:.")) > 0 {
		return errTime
	}
	return nil
}

// appendLiteral appends a value that is not absent.
func (c *column) appendLiteral(dst []byte, v *Value) ([]byte, error) {
	switch v.kind {
	case kindNull:
		return append(dst, null...), nil
	case kindInt:
		return strconv.AppendInt(dst, int64(v.number), 10), nil
	case kindUint:
		return strconv.AppendUint(dst, v.number, 10), nil
	case kindFloat:
		f := math.Float64frombits(v.number)
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return dst, errNumber
		}
		return strconv.AppendFloat(dst, f, 'e', -1, 64), nil
	case kindDecimal:
		if !isNumber(v.bytes) {
			return dst, errNumber
		}
		return append(dst, v.bytes...), nil
	case kindTemporal:
		return appendQuoted(dst, v.bytes), nil
	case kindText:
		if c.introducer == "" {
			return appendQuoted(dst, v.bytes), nil
		}
		return append(hex.AppendEncode(append(append(dst, c.introducer...), "X'"...), v.bytes), '\''), nil
	case kindBytes:
		return appendQuoted(append(dst, binary...), v.bytes), nil
	case kindInvalidEnum:
		return append(dst, '0'), nil
	case kindPatch:
		return append(append(append(dst, v.bytes[:v.number]...), c.quoted...), v.bytes[v.number:]...), nil
	default:
		return append(dst, v.bytes...), nil
	}
}

const (
	null   = "NULL"
	binary = "_binary"
)

// isNumber reports whether text can only be read as a number. The server judges whether it is a valid one.
func isNumber(text []byte) bool {
	for i, b := range text {
		isSign := (b == '-' || b == '+') && (i == 0 || text[i-1] == 'e' || text[i-1] == 'E')
		isExponent := (b == 'e' || b == 'E') && i > 0
		if (b < '0' || b > '9') && b != '.' && !isSign && !isExponent {
			return false
		}
	}
	return len(text) > 0
}

// appendEquals appends a condition that holds where the column has exactly the literal's
// value, whatever its collation thinks of letter case, accents and trailing spaces.
func (c *column) appendEquals(dst, literal []byte) []byte {
	isBytes := bytes.HasPrefix(literal, []byte(binary)) || bytes.HasPrefix(literal, []byte("X'"))
	switch {
	case string(literal) == null:
		return append(append(dst, c.quoted...), " IS NULL"...)
	case c.castsJSON:
		return fmt.Appendf(dst, "%s=CAST(%s AS JSON)", c.quoted, literal)
	case isBytes && c.Class() != inspect.ClassBytes && c.typeName != "bit":
		return fmt.Appendf(dst, "CAST(%s AS BINARY)=%s", c.quoted, literal)
	case c.Class() == inspect.ClassText:
		// The first half lets the server use an index.
		return fmt.Appendf(dst, "%[1]s=%[2]s AND "+
			"CAST(CONVERT(%[1]s USING utf8mb4) AS BINARY)=CAST(CONVERT(%[2]s USING utf8mb4) AS BINARY)", c.quoted,
			literal)
	}
	return append(append(append(dst, c.quoted...), '='), literal...)
}

// printedFloat returns the FLOAT that a server's six printed digits give for a literal, if that is another one.
func (c *column) printedFloat(literal []byte) (printed string, differs bool) {
	if c.typeName != "float" {
		return "", false
	}
	exact, err := strconv.ParseFloat(string(literal), 64)
	if err != nil {
		return "", false
	}
	rounded, err := strconv.ParseFloat(strconv.FormatFloat(exact, 'e', 5, 64), 32)
	return strconv.FormatFloat(rounded, 'e', -1, 64), err == nil && rounded != exact
}

// Package jsontext writes JSON as MySQL prints it, and keeps MySQL from rounding numbers when it reads that back.
package jsontext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// AppendString appends a quoted string.
func AppendString(dst, text []byte) []byte {
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	dst = append(dst, '"')
	for _, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			dst = append(dst, b)
		} else if i := strings.IndexByte(special, b); i >= 0 {
			dst = append(dst, '\\', letters[i])
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, b)
		}
	}
	return append(dst, '"')
}

// safeDigits is how many decimal digits a double always holds.
const safeDigits = 15

// AppendDouble appends the shortest text that stands for a double.
func AppendDouble(dst []byte, f float64) []byte {
	mantissa, digits, exponent := scientific(f)
	if exponent < -safeDigits || exponent >= safeDigits && digits <= exponent+1 {
		return fmt.Appendf(dst, "%se%d", mantissa, exponent)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if digits <= exponent+1 {
		dst = append(dst, ".0"...)
	}
	return dst
}

func scientific(f float64) (mantissa string, digits, exponent int) {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	exponent, _ = strconv.Atoi(power)
	return mantissa, len(mantissa) - strings.Count(mantissa, ".") - strings.Count(mantissa, "-"), exponent
}

// Exact returns an SQL expression for a document whose text MySQL would read as something else, or nil if it would
// not. MySQL reads every fraction as a double, so that a DECIMAL loses digits, and it may miss a long double's last
// bit.
func Exact(document []byte) []byte {
	if !hasFragileNumber(document) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	w := walker{decoder: decoder}
	if w.walk("$") != nil {
		return nil // The server will say what is wrong with it.
	}
	whole := fmt.Sprintf("CAST(%s AS JSON)", sqltext.String(string(document)))
	return fmt.Appendf(nil, "JSON_REPLACE(%s%s)", whole, w.replacements)
}

func hasFragileNumber(document []byte) bool {
	for i := 0; i < len(document); i++ {
		switch b := document[i]; {
		case b == '"':
			for i++; i < len(document) && document[i] != '"'; i++ {
				if document[i] == '\\' {
					i++
				}
			}
		case b == '-' || '0' <= b && b <= '9':
			start := i
			for i+1 < len(document) && strings.IndexByte("0123456789.eE+-", document[i+1]) >= 0 {
				i++
			}
			if exactNumber(string(document[start:i+1])) != "" {
				return true
			}
		}
	}
	return false
}

// exactNumber returns SQL for a number that needs it.
func exactNumber(number string) string {
	if !strings.ContainsAny(number, ".eE") {
		_, unsigned := strconv.ParseUint(number, 10, 64)
		_, signed := strconv.ParseInt(number, 10, 64)
		if unsigned == nil || signed == nil {
			return ""
		}
		return number
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || string(AppendDouble(nil, f)) != number {
		return number // In SQL that is a DECIMAL.
	}
	// A parser is exact while both the digits and the power of ten fit in a double.
	const safePower = 22
	_, digits, exponent := scientific(f)
	if power := exponent + 1 - digits; digits <= safeDigits && -safePower <= power && exponent < safeDigits-1 {
		return ""
	}
	return strconv.FormatFloat(f, 'e', -1, 64)
}

// walker collects a path and a value for each number that needs it.
type walker struct {
	decoder      *json.Decoder
	replacements []byte
}

func (w *walker) walk(path string) error {
	token, err := w.decoder.Token()
	if err != nil {
		return err
	}
	switch token := token.(type) {
	case json.Number:
		if sql := exactNumber(token.String()); sql != "" {
			w.replacements = fmt.Appendf(w.replacements, ",%s,%s", sqltext.String(path), sql)
		}
	case json.Delim:
		return w.walkMembers(path, token == '{')
	}
	return nil
}

func (w *walker) walkMembers(path string, keyed bool) error {
	for i := 0; w.decoder.More(); i++ {
		step := "[" + strconv.Itoa(i) + "]"
		if keyed {
			key, err := w.decoder.Token()
			if err != nil {
				return err
			}
			step = "." + string(AppendString(nil, fmt.Append(nil, key)))
		}
		if err := w.walk(path + step); err != nil {
			return err
		}
	}
	_, err := w.decoder.Token()
	return err
}

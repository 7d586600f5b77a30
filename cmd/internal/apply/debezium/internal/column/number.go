package column

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/jsonspan"
)

// integer leaves the column's range to the server, which is strict.
func integer(c *Column, v jsonspan.Value, e Encoding) (string, error) {
	wide := c.base == "bigint" && c.unsigned
	switch {
	case e.temporal():
		return "", otherType(e)
	case v.Kind() == jsonspan.Bool:
		return boolean(v), nil
	case v.Kind() == jsonspan.String && e.packedDecimal(wide && e.modes.BigintUnsigned == "precise"):
		return unpackDecimal(v, e.scale, 0)
	case v.Kind() == jsonspan.String && wide:
		return "", errors.New("expected a whole number and found a string; check --bigint-unsigned-mode")
	case v.Kind() != jsonspan.Number:
		return "", expected("a whole number", v)
	}
	digits := string(v.Raw())
	if strings.ContainsAny(digits, ".eE") {
		return "", errFraction
	}
	if wide && digits[0] == '-' {
		n, err := wholeNumber(v)
		return strconv.FormatUint(uint64(n), 10), err // the connector's long wraps at 2^63
	}
	return digits, nil
}

func otherType(e Encoding) error {
	return fmt.Errorf("the event's schema says that the value is %s", e.logical)
}

func boolean(v jsonspan.Value) string {
	if v.Raw()[0] == 't' {
		return "1"
	}
	return "0"
}

func decimal(c *Column, v jsonspan.Value, e Encoding) (literal string, err error) {
	switch {
	case v.Kind() == jsonspan.Number:
		literal, err = parseDecimal(v.Raw(), c.scale)
	case v.Kind() != jsonspan.String:
		return "", expected("a string or a number", v)
	case !e.packedDecimal(e.modes.Decimal == "" || e.modes.Decimal == "precise"):
		literal, err = parseDecimal(v.Text(), c.scale)
	case e.scaled:
		literal, err = unpackDecimal(v, e.scale, c.scale)
	default:
		literal, err = unpackDecimal(v, c.scale, c.scale)
	}
	if whole, _, _ := strings.Cut(strings.TrimLeft(literal, "-0"), "."); err == nil && len(whole) > c.size-c.scale {
		err = errRange
	}
	if err != nil && e.kind == "" && v.Kind() == jsonspan.String {
		err = fmt.Errorf("%w; check --decimal-mode", err)
	}
	return literal, err
}

// The bounds keep arithmetic on a hostile number cheap.
var decimalDigits = regexp.MustCompile(`^-?\d{1,400}(\.\d{1,400})?([eE][-+]?\d{1,3})?$`)

const maxDecimalBytes = 64

func parseDecimal(digits []byte, scale int) (string, error) {
	if !decimalDigits.Match(digits) {
		return "", errors.New("the value is not a decimal number")
	}
	n, _ := new(big.Rat).SetString(string(digits))
	return withScale(n, scale)
}

// unpackDecimal reads the big-endian two's complement of a decimal's unscaled value.
func unpackDecimal(v jsonspan.Value, packedScale, scale int) (string, error) {
	packed, err := fromBase64(v)
	if err != nil {
		return "", err
	}
	if len(packed) == 0 || len(packed) > maxDecimalBytes {
		return "", errRange
	}
	unscaled := new(big.Int).SetBytes(packed)
	if packed[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(packed))))
	}
	if packedScale == scale {
		return placePoint(unscaled, scale), nil
	}
	return parseDecimal(fmt.Appendf(nil, "%de%d", unscaled, -packedScale), scale)
}

// withScale refuses to round, which the server does even in strict mode.
func withScale(n *big.Rat, scale int) (string, error) {
	n.Mul(n, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)))
	if !n.IsInt() {
		return "", errRounded
	}
	return placePoint(n.Num(), scale), nil
}

var errRounded = errors.New("the value has more digits after the point than the column keeps")

func placePoint(unscaled *big.Int, scale int) string {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// float writes the double that the column will hold, so that it also compares equal.
func float(c *Column, v jsonspan.Value, _ Encoding) (string, error) {
	size := 64
	if c.base == "float" {
		size = 32
	}
	f, err := parseFloat(v, size)
	return strconv.FormatFloat(f, 'e', -1, 64), err
}

func parseFloat(v jsonspan.Value, size int) (float64, error) {
	if v.Kind() != jsonspan.Number {
		return 0, expected("a number", v)
	}
	f, err := strconv.ParseFloat(string(v.Raw()), size)
	if err != nil {
		return 0, errRange
	}
	return f, nil
}

func bits(c *Column, v jsonspan.Value, _ Encoding) (string, error) {
	n := new(big.Int)
	switch v.Kind() {
	case jsonspan.Bool:
		return boolean(v), nil
	case jsonspan.Number:
		small, err := strconv.ParseUint(string(v.Raw()), 10, 64)
		if err != nil {
			return "", errRange
		}
		n.SetUint64(small)
	default:
		littleEndian, err := fromBase64(v)
		if err != nil {
			return "", err
		}
		slices.Reverse(littleEndian)
		n.SetBytes(littleEndian)
	}
	if n.BitLen() > c.size {
		return "", errRange
	}
	return n.String(), nil
}

package column

import (
	"bytes"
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
func integer(c *Column, v jsonspan.Value, e Encoding) (Datum, error) {
	wide := c.base == "bigint" && c.unsigned
	switch {
	case e.temporal():
		return Datum{}, otherType(e)
	case v.Kind() == jsonspan.Bool:
		return boolean(v), nil
	case v.Kind() == jsonspan.String && e.packedDecimal(wide && e.modes.BigintUnsigned == "precise"):
		digits, err := unpackDecimal(v, e.scale, 0)
		return Datum{Integer, []byte(digits)}, err
	case v.Kind() == jsonspan.String && wide:
		return Datum{}, errors.New("expected a whole number and found a string; check --bigint-unsigned-mode")
	case v.Kind() != jsonspan.Number:
		return Datum{}, expected("a whole number", v)
	}
	digits := v.Raw()
	if bytes.ContainsAny(digits, ".eE") {
		return Datum{}, errFraction
	}
	if wide && digits[0] == '-' {
		n, err := wholeNumber(v)
		return Datum{Integer, strconv.AppendUint(nil, uint64(n), 10)}, err // the connector's long wraps at 2^63
	}
	return Datum{Integer, digits}, nil
}

func otherType(e Encoding) error {
	return fmt.Errorf("the event's schema says that the value is %s", e.logical)
}

func boolean(v jsonspan.Value) Datum {
	if v.Raw()[0] == 't' {
		return Datum{Integer, []byte("1")}
	}
	return Datum{Integer, []byte("0")}
}

func decimal(c *Column, v jsonspan.Value, e Encoding) (_ Datum, err error) {
	var digits string
	switch {
	case v.Kind() == jsonspan.Number:
		digits, err = parseDecimal(v.Raw(), c.scale)
	case v.Kind() != jsonspan.String:
		return Datum{}, expected("a string or a number", v)
	case !e.packedDecimal(e.modes.Decimal == "" || e.modes.Decimal == "precise"):
		digits, err = parseDecimal(v.Text(), c.scale)
	case e.scaled:
		digits, err = unpackDecimal(v, e.scale, c.scale)
	default:
		digits, err = unpackDecimal(v, c.scale, c.scale)
	}
	whole, _, _ := strings.Cut(strings.TrimLeft(digits, "-0"), ".")
	if err == nil && len(whole) > c.size-c.scale {
		err = errRange
	}
	if err != nil && e.kind == "" && v.Kind() == jsonspan.String {
		err = fmt.Errorf("%w; check --decimal-mode", err)
	}
	return Datum{Decimal, []byte(digits)}, err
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
func float(c *Column, v jsonspan.Value, _ Encoding) (Datum, error) {
	size := 64
	if c.base == "float" {
		size = 32
	}
	f, err := parseFloat(v, size)
	return Datum{Float, strconv.AppendFloat(nil, f, 'e', -1, 64)}, err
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

func bits(c *Column, v jsonspan.Value, _ Encoding) (Datum, error) {
	n := new(big.Int)
	switch v.Kind() {
	case jsonspan.Bool:
		return boolean(v), nil
	case jsonspan.Number:
		small, err := strconv.ParseUint(string(v.Raw()), 10, 64)
		if err != nil {
			return Datum{}, errRange
		}
		n.SetUint64(small)
	default:
		littleEndian, err := fromBase64(v)
		if err != nil {
			return Datum{}, err
		}
		slices.Reverse(littleEndian)
		n.SetBytes(littleEndian)
	}
	if n.BitLen() > c.size {
		return Datum{}, errRange
	}
	return Datum{Integer, n.Append(nil, 10)}, nil
}

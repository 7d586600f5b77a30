package debezium

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium/internal/column"
	"github.com/tableroute/tableroute/internal/jsonspan"
)

// image is a row before or after a change. Its memory serves one event after another.
type image struct {
	data   []column.Datum // by field; absent where the value was not needed or not available
	values []apply.Value
	// missing says which value was not available, if any.
	missing error
}

// decode reads the fields that are needed: generated columns follow from the others.
func (img *image) decode(l *layout, name string, members imageLayout, row jsonspan.Value, keyOnly bool) error {
	img.data = slices.Grow(img.data[:0], len(l.fields))[:len(l.fields)]
	clear(img.data)
	img.missing = nil
	i := -1
	for _, value := range row.Members() {
		i++
		m := &members[i]
		f := &l.fields[m.field]
		if !f.inKey && (f.generated || keyOnly) {
			continue
		}
		var err error
		img.data[m.field], err = f.column.Decode(value, m.encoding)
		if err != nil {
			img.missing = fmt.Errorf("%w: field %s.%s: %w", apply.ErrValue, name, m.name, err)
			if f.inKey || !errors.Is(err, column.ErrUnavailable) {
				return img.missing
			}
		}
	}
	return nil
}

// row returns the image as the engine takes it.
func (img *image) row() []apply.Value {
	img.values = img.values[:0]
	for _, d := range img.data {
		img.values = append(img.values, valueOf(d))
	}
	return img.values
}

func valueOf(d column.Datum) apply.Value {
	switch d.Kind {
	case column.Null:
		return apply.Null()
	case column.Integer:
		return integerOf(d.Bytes)
	case column.Decimal:
		return apply.Decimal(d.Bytes)
	case column.Float:
		f, _ := strconv.ParseFloat(string(d.Bytes), 64) // which the column wrote
		return apply.Float(f)
	case column.Temporal:
		return apply.Temporal(d.Bytes)
	case column.Text:
		return apply.Text(d.Bytes)
	case column.Bytes:
		return apply.Bytes(d.Bytes)
	case column.InvalidEnum:
		return apply.InvalidEnum()
	default:
		return apply.Value{}
	}
}

func integerOf(digits []byte) apply.Value {
	if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
		return apply.Int(n)
	}
	if n, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
		return apply.Uint(n)
	}
	return apply.Decimal(digits) // for the server to refuse
}

// key returns a digest that is the same for any two keys that a server may hold to be equal. It is stored.
func (img *image) key(l *layout) uint64 {
	var sum uint64
	for _, i := range l.plan.Key() {
		d := img.data[i]
		switch d.Kind {
		case column.Absent:
			return everyKey
		case column.Text:
			sum = mix(sum, looseDigest(d.Bytes))
		default:
			sum = mix(sum, xxhash.Sum64(d.Bytes))
		}
	}
	return max(sum, everyKey+1)
}

// looseDigest is blind to what a collation may be: letter case, accents, spaces and punctuation. It reads
// only the digits of a text that is not plain ASCII, so such a text is not seen to equal a plain one.
func looseDigest(text []byte) (sum uint64) {
	plain := !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
	for _, c := range text {
		if lower := c | 0x20; c >= '0' && c <= '9' || plain && lower >= 'a' && lower <= 'z' {
			sum = sum*1099511628211 + uint64(lower)
		}
	}
	return sum
}

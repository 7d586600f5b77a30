package debezium

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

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

package debezium

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply/debezium/internal/column"
	"github.com/tableroute/tableroute/internal/jsonspan"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// image is a row before or after a change, as SQL literals.
type image struct {
	*layout
	literals []string // by field; empty where the value was not needed or not available
	missing  error    // says which was not available
}

// decode reads the fields that are needed: a key finds a row by itself, and generated columns follow from the others.
func (l *layout) decode(row jsonspan.Value, keyOnly bool) (image, error) {
	img := image{layout: l, literals: make([]string, len(l.fields))}
	i := -1
	for _, value := range row.Members() {
		i++
		f, inKey := &l.fields[i], slices.Contains(l.key, i)
		if !inKey && (f.generated || keyOnly) {
			continue
		}
		var err error
		if img.literals[i], err = f.column.Literal(value, f.encoding); err != nil {
			img.missing = fmt.Errorf("%w: field %s.%s: %w", ErrValue, l.image, f.name, err)
			if inKey || !errors.Is(err, column.ErrUnavailable) {
				return img, img.missing
			}
		}
	}
	return img, nil
}

// join lists the available values of the columns that can be written.
func (img image) join(separator string, format func(c *column.Column, literal string) string) string {
	parts := make([]string, 0, len(img.fields))
	for i, f := range img.fields {
		if !f.generated && img.literals[i] != "" {
			parts = append(parts, format(f.column, img.literals[i]))
		}
	}
	return strings.Join(parts, separator)
}

func (img image) values() string {
	return img.join(",", func(_ *column.Column, literal string) string { return literal })
}

func (img image) assignments() string { return img.join(",", equation) }

// where returns the clauses that find the row by its key, or else one of the rows that equal it.
func (img image) where() (string, error) {
	if img.key != nil {
		key := img.rowKey()
		return " WHERE " + anyOf(key.column, key.text), nil
	}
	return " WHERE " + img.join(" AND ", (*column.Column).Equals) + " LIMIT 1", img.missing
}

func equation(c *column.Column, literal string) string {
	return sqltext.Identifier(c.Name) + "=" + literal
}

// rowKey finds one row: a value of one column, or for a key of several columns a whole condition.
type rowKey struct{ column, text string }

func (img image) rowKey() rowKey {
	if len(img.key) == 1 {
		return rowKey{img.fields[img.key[0]].column.Name, img.literals[img.key[0]]}
	}
	parts := make([]string, len(img.key))
	for n, i := range img.key {
		parts[n] = equation(img.fields[i].column, img.literals[i])
	}
	return rowKey{text: strings.Join(parts, " AND ")}
}

// anyOf returns the condition for keys that share a column.
func anyOf(column string, texts ...string) string {
	if column == "" {
		return strings.Join(texts, " OR ")
	}
	return sqltext.Identifier(column) + " IN (" + strings.Join(texts, ",") + ")"
}

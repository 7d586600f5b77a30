package sourcedef

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/cmd/internal/apply/jsontext"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// Table is the definition of a source table.
type Table struct {
	inspect.Table
	Name routing.Name
	// Body follows the name in a CREATE TABLE that the target accepts.
	Body string
}

// ReadTable reads what a server has under one name as the definition of a source table, and also returns its
// CREATE statement. The Body is in that server's dialect.
func ReadTable(source, at routing.Name, query inspect.Query) (table *Table, create string, err error) {
	definition, err := inspect.ReadDefinition(routing.KindTable, at, query)
	if err != nil || definition.View {
		return nil, "", err
	}
	table = &Table{Name: source, Body: dialect.TableBody(string(definition.Text))}
	table.Table, err = inspect.ReadTable(at, query)
	return table, string(definition.Text), err
}

// HiddenColumns returns how many columns of its own the server may log after the table's: one for each expression
// in an index, and on MariaDB one for each unique key that is a hash.
func (t *Table) HiddenColumns() (count int) {
	for _, index := range t.Indexes {
		for _, column := range index.Columns {
			if column == "" {
				count++
			}
		}
	}
	return count + strings.Count(t.Body, " USING HASH")
}

// Field is a source column, with what it takes to turn its values into the engine's.
type Field struct {
	inspect.Column
	labels    []string // of an ENUM or SET whose members the target may number in another way
	exactJSON bool
}

// Plan returns the plan for some of a source table's columns, and a field for each.
func Plan(w *apply.Writer, source routing.Name, columns []inspect.Column) (*apply.TablePlan, []Field, error) {
	named := make([]apply.Field, len(columns))
	for i, column := range columns {
		named[i].Name = column.Name
		if !hasMembers(column) && column.Collation != "" {
			named[i].Charset = column.Charset()
		}
	}
	plan, err := w.Plan(source, named)
	if err != nil {
		return nil, nil, err
	}
	_, target, err := w.Describe(source)
	if err != nil {
		return nil, nil, err
	}
	fields := make([]Field, len(columns))
	for i, column := range columns {
		there := target.Columns[target.Position(column.Name)]
		fields[i] = Field{Column: column, exactJSON: there.Type == "json" && column.Type == "json"}
		if hasMembers(column) && (plan.Merged() || there.Type != column.Type) {
			fields[i].labels = labels(column.Type)
		}
	}
	return plan, fields, nil
}

func hasMembers(column inspect.Column) bool {
	return slices.Contains([]string{"enum", "set"}, column.TypeName())
}

// labels reads the list in a type such as enum('a','b').
func labels(columnType string) (list []string) {
	unescape := strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
	start := -1
	for i := 0; i < len(columnType); i++ {
		switch {
		case columnType[i] != '\'':
		case start < 0:
			start = i + 1
		case strings.HasPrefix(columnType[i:], "''"):
			i++
		default:
			list, start = append(list, unescape.Replace(columnType[start:i])), -1
		}
	}
	return list
}

// Members returns the value of an ENUM or SET that is stored as a number.
func (f *Field) Members(number uint64) (apply.Value, error) {
	isEnum := strings.HasPrefix(f.Type, "enum")
	switch {
	case isEnum && number == 0:
		return apply.InvalidEnum(), nil
	case f.labels == nil:
		return apply.Int(int64(number)), nil // A server compares a SET with a 64th member as a negative number.
	case isEnum && number <= uint64(len(f.labels)):
		return apply.Text([]byte(f.labels[number-1])), nil
	case isEnum, number>>len(f.labels) != 0:
		return apply.Value{}, fmt.Errorf("%w: the value is no member of the column's type", apply.ErrValue)
	}
	var chosen []string
	for i, label := range f.labels {
		if number&(1<<i) != 0 {
			chosen = append(chosen, label)
		}
	}
	return apply.Text([]byte(strings.Join(chosen, ","))), nil
}

// JSON returns the value of a document that MySQL has printed.
func (f *Field) JSON(document []byte) apply.Value {
	if f.exactJSON {
		if sql := jsontext.Exact(document); sql != nil {
			return apply.Literal(sql)
		}
	}
	return apply.Text(document)
}

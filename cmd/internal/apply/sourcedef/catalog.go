package sourcedef

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// Catalog holds the definitions at one place in a source's log.
type Catalog struct {
	// Collations holds each schema's default, as the target names it.
	Collations map[string]string
	Tables     map[routing.Name]*Table
	// Omitted holds the tables that the filter kept out of the copy.
	Omitted map[routing.Name]bool
}

// NewCatalog returns an empty catalog.
func NewCatalog() *Catalog {
	return &Catalog{map[string]string{}, map[routing.Name]*Table{}, map[routing.Name]bool{}}
}

// Names lists every schema and table.
func (c *Catalog) Names() (names []routing.Name) {
	for schema := range c.Collations {
		names = append(names, routing.Name{Schema: schema})
	}
	for name := range c.Tables {
		names = append(names, name)
	}
	for name := range c.Omitted {
		names = append(names, name)
	}
	return names
}

// format is the version of every record that follow keeps on the target.
const format = 1

// Record is a value for [apply.Writer.Saved].
type Record[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

// NewRecord wraps a value that will not change.
func NewRecord[T any](value T) *Record[T] { return &Record[T]{format, value} }

// AppendBinary appends the record as JSON.
func (r *Record[T]) AppendBinary(dst []byte) ([]byte, error) {
	text, err := json.Marshal(r)
	return append(dst, text...), err
}

// Records decodes the saved records whose names start with a prefix, and returns them by name.
func Records[T any](saved map[string][]byte, prefix string) (map[string]T, error) {
	values := map[string]T{}
	for name, text := range saved {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		var record Record[T]
		err := json.Unmarshal(text, &record)
		if record.Format > format {
			return nil, fmt.Errorf("%w: the checkpoint %s is in format %d; use the newer tableroute that wrote it",
				apply.ErrStatus, name, record.Format)
		}
		if err != nil || record.Format != format {
			return nil, fmt.Errorf("%w: the checkpoint %s is damaged; restore it from a backup of the target",
				apply.ErrStatus, name)
		}
		values[name] = record.Value
	}
	return values, nil
}

// RecordName returns a short name that is the same only for the same parts.
func RecordName(prefix string, parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%s%x", prefix, sum[:16])
}

const definitionPrefix = "definition/"

// entry is a schema or a table as it is stored.
type entry struct {
	Schema    string `json:"schema"`
	Table     string `json:"table,omitempty"`
	Collation string `json:"collation,omitempty"`
	Omitted   bool   `json:"omitted,omitempty"`
	// Target is where the rules sent the table.
	Target  string        `json:"target,omitempty"`
	Body    []byte        `json:"body,omitempty"`
	Columns []entryColumn `json:"columns,omitempty"`
	Indexes []entryIndex  `json:"indexes,omitempty"`
}

type entryColumn struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Collation string `json:"collation,omitempty"`
}

type entryIndex struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

// Checkpoints returns what stores the present state of some schemas and tables.
func (c *Catalog) Checkpoints(o *Origin, w *apply.Writer, names []routing.Name) (list []apply.Checkpoint) {
	for _, name := range names {
		key := RecordName(definitionPrefix, name.Schema, name.Table)
		if e, exists := c.entry(o, name); exists {
			list = append(list, w.Saved(key, NewRecord(e)))
		} else {
			list = append(list, w.Saved(key, nil))
		}
	}
	return list
}

func (c *Catalog) entry(o *Origin, name routing.Name) (e entry, exists bool) {
	e = entry{Schema: name.Schema, Table: name.Table, Omitted: c.Omitted[name]}
	if name.Table == "" {
		e.Collation, exists = c.Collations[name.Schema]
		return e, exists
	}
	table := c.Tables[name]
	if table == nil {
		return e, e.Omitted
	}
	e.Target, e.Body = o.Destination(name), []byte(table.Body)
	for _, column := range table.Columns {
		e.Columns = append(e.Columns, entryColumn{column.Name, column.Type, column.Collation})
	}
	for _, index := range table.Indexes {
		e.Indexes = append(e.Indexes, entryIndex{index.Name, index.Columns})
	}
	return e, true
}

// Destination names the target of a table, or nothing if the rules give it none.
func (o *Origin) Destination(name routing.Name) string {
	target, _, err := o.Router.Route(o.Routed(name))
	if err != nil {
		return ""
	}
	return target.String()
}

// ErrNotCopied is a table that the rules would now put somewhere that does not have its earlier rows.
const ErrNotCopied routing.Cause = "ErrNotCopied"

// CheckDestination refuses rules that no longer send a table to where its rows are.
func (o *Origin) CheckDestination(name routing.Name, was string) error {
	if now := o.Destination(name); o.Follows(name) && now != was {
		return fmt.Errorf("%w: %s was copied to %s, and the rules now send it to %s; put the rules back or, "+
			"if this is another source or a second copy, give it a name of its own with --origin",
			ErrNotCopied, name, was, now)
	}
	return nil
}

// Load reads the catalog out of an origin's checkpoints, and checks that the rules still fit it.
// It also returns the tables that the filter no longer takes, whose definitions must be stored anew.
func Load(o *Origin, saved map[string][]byte) (c *Catalog, left []routing.Name, err error) {
	entries, err := Records[entry](saved, definitionPrefix)
	if err != nil {
		return nil, nil, err
	}
	c = NewCatalog()
	for _, e := range entries {
		name := routing.Name{Schema: e.Schema, Table: e.Table}
		switch {
		case e.Table == "":
			c.Collations[e.Schema] = e.Collation
		case !o.Follows(name):
			c.Omitted[name] = true
			if !e.Omitted {
				left = append(left, name)
			}
		case e.Omitted:
			return nil, nil, NotCopied(name)
		default:
			if err := o.CheckDestination(name, e.Target); err != nil {
				return nil, nil, err
			}
			c.Tables[name] = e.table(name)
		}
	}
	return c, left, nil
}

// NotCopied returns the error for a table that is to be followed, although its earlier rows are not on the target.
func NotCopied(name routing.Name) error {
	return fmt.Errorf("%w: %s was not copied, because the filter or the source account's privileges hid it; "+
		"leave it out with [filter] rules, and follow it as another origin", ErrNotCopied, name)
}

func (e entry) table(name routing.Name) *Table {
	table := &Table{Name: name, Body: string(e.Body)}
	for _, c := range e.Columns {
		table.Columns = append(table.Columns, inspect.Column{Name: c.Name, Type: c.Type, Collation: c.Collation})
	}
	for _, index := range e.Indexes {
		table.Indexes = append(table.Indexes, inspect.Index{Name: index.Name, Columns: index.Columns})
	}
	return table
}

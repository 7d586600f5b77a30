package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// withoutKeys returns the statement that creates a table for the copy. A large one gets its plain indexes after its
// rows, since sorting them once is several times quicker than keeping them up.
func (r *round) withoutKeys(table *Table) string {
	policy, err := r.origin.Router.Policy(r.origin.Routed(table.Name))
	switch {
	case table.Rows < minChunkRows, err != nil, policy != routing.Policy{}:
		return table.create
	case r.writer.Ignores(table.Name, apply.Copy), slices.Contains(r.view.lockedTables, table.Name):
		return table.create
	}
	needsKey := func(column inspect.Column) bool {
		return column.AutoIncrement && !slices.ContainsFunc(table.Indexes, func(index inspect.Index) bool {
			return index.Unique && index.Columns[0] == column.Name
		})
	}
	parent := sqltext.Identifier(table.Name.Table) + " ("
	refers := func(other *Table) bool {
		return strings.Contains(other.create, "REFERENCES "+parent) || strings.Contains(other.create, "."+parent)
	}
	if slices.ContainsFunc(table.Columns, needsKey) || slices.ContainsFunc(r.inventory.Tables, refers) {
		return table.create
	}
	create, _ := dialect.CutKeys(table.create)
	return create
}

// addKeys adds the plain indexes that a table of the copy's own making still lacks.
func (c *tableCopy) addKeys(w *worker) error {
	found := c.round.records.objects[objectKey(typeTable, c.table.Name)].Found
	if c.refusal != nil || c.table.Sharing != routing.Exclusive || found {
		return nil
	}
	name, target, err := w.loader.Describe(c.table.Name)
	if err != nil {
		return err
	}
	var additions []string
	_, keys := dialect.CutKeys(c.table.create)
	for _, key := range keys {
		if !slices.ContainsFunc(target.Indexes, func(index inspect.Index) bool { return index.Name == key.Name }) {
			additions = append(additions, "ADD "+key.Definition)
		}
	}
	if len(additions) == 0 {
		return nil
	}
	_, err = w.loader.Query("ALTER TABLE " + sqltext.Qualified(name.Schema, name.Table) + " " +
		strings.Join(additions, ", "))
	// The same statement of a run that was killed may have gone on to its end.
	if err != nil && !mysqlerr.HasCode(err, mysql.ER_DUP_KEYNAME) {
		return fmt.Errorf("cannot add the indexes of %s: %w", name, err)
	}
	return nil
}

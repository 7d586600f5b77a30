package inspect

import (
	"fmt"

	"github.com/tableroute/tableroute/routing"
)

// ForeignKey is a reference from the columns of a child table to those of a parent.
type ForeignKey struct {
	Name                   string
	Child, Parent          routing.Name
	Columns, ParentColumns []string
	OnDelete, OnUpdate     string // CASCADE, SET NULL, SET DEFAULT, RESTRICT or NO ACTION
}

// ForeignKeys lists every foreign key that the account can see.
func ForeignKeys(query Query) ([]ForeignKey, error) {
	// Joined here: MariaDB would join the two views in quadratic time.
	rules, err := query("SELECT constraint_schema, table_name, constraint_name, delete_rule, update_rule " +
		"FROM information_schema.referential_constraints")
	if err != nil {
		return nil, fmt.Errorf("cannot list the foreign keys: %w", err)
	}
	parts, err := query("SELECT table_schema, table_name, constraint_name, referenced_table_schema, " +
		"referenced_table_name, column_name, referenced_column_name FROM information_schema.key_column_usage " +
		"WHERE referenced_table_name IS NOT NULL ORDER BY ordinal_position")
	if err != nil {
		return nil, fmt.Errorf("cannot list the foreign keys: %w", err)
	}

	var keys []ForeignKey
	position := map[[3]string]int{}
	for _, row := range parts {
		at, seen := position[[3]string(row)]
		if !seen {
			at = len(keys)
			position[[3]string(row)] = at
			keys = append(keys, ForeignKey{
				Name:   row[2],
				Child:  routing.Name{Schema: row[0], Table: row[1]},
				Parent: routing.Name{Schema: row[3], Table: row[4]},
			})
		}
		keys[at].Columns = append(keys[at].Columns, row[5])
		keys[at].ParentColumns = append(keys[at].ParentColumns, row[6])
	}
	for _, row := range rules {
		if at, found := position[[3]string(row)]; found {
			keys[at].OnDelete, keys[at].OnUpdate = row[3], row[4]
		}
	}
	return keys, nil
}

package apply

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// PeekCheckpoint reads one checkpoint of each origin that has saved any, for a reader that is not their writer.
// The value is empty where an origin has only others.
func PeekCheckpoint(target inspect.Query, statusSchema, name string) (byOrigin map[string][]byte, err error) {
	rows, err := target(fmt.Sprintf("SELECT o.origin, c.value FROM (SELECT DISTINCT origin FROM %[1]s WHERE name <> "+
		"%s) o "+
		"LEFT JOIN %[1]s c ON c.origin = o.origin AND c.name = %[3]s",
		sqltext.Qualified(statusSchema, checkpointsTable), sqltext.String(holderName), sqltext.String(name)))
	byOrigin = make(map[string][]byte, len(rows))
	for _, row := range rows {
		byOrigin[row[0]] = []byte(row[1])
	}
	return byOrigin, err
}

package lookup

import (
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Index is an index that a foreign key could use.
type Index struct {
	Name, Comment string
	// Columns are in lower case. A prefix, an expression or a descending part is empty.
	Columns []string
}

// Indexes lists those of a target table. There are none if the target will not show the table.
func (s *Server) Indexes(table routing.Name) (indexes []Index, err error) {
	const name, column, order, prefix, method, comment = 2, 4, 5, 7, 10, 12
	rows, err := s.Query("SHOW INDEX FROM " + sqltext.Name(table))
	if IsRefusal(err) {
		return nil, nil
	}
	for _, row := range rows {
		if len(row) <= comment {
			return nil, ErrMalformedAnswer
		}
		for i, cell := range row {
			row[i], _ = s.conn.ResultsCharset.Decode([]byte(cell))
		}
		if row[method] == "FULLTEXT" || row[method] == "SPATIAL" {
			continue
		}
		if len(indexes) == 0 || indexes[len(indexes)-1].Name != row[name] {
			indexes = append(indexes, Index{Name: row[name], Comment: row[comment]})
		}
		if row[prefix] != "" || row[order] == "D" {
			row[column] = ""
		}
		index := &indexes[len(indexes)-1]
		index.Columns = append(index.Columns, strings.ToLower(row[column]))
	}
	return indexes, err
}

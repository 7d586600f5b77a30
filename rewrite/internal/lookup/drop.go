package lookup

import (
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// DeleteEvent begins the statement that drops an event on a MariaDB replica.
const DeleteEvent = "DELETE FROM mysql.event WHERE "

// DropStatement returns the statement that drops a routine, event or trigger if it exists.
func (s *Server) DropStatement(program routing.Entry) string {
	name := program.Target
	forMariaDBReplica := s.Offline() && s.conn.RowsByPosition && s.conn.Dialect.Flavor == lex.MariaDB
	if program.Kind == routing.KindEvent && forMariaDBReplica {
		// DROP EVENT would end the group that it is in, and so use a GTID too many. A replica
		// has its source's events disabled, so their rows are all that there is of them.
		return DeleteEvent + "db = " + sqltext.String(name.Schema) + " AND name = " + sqltext.String(name.Table)
	}
	return "DROP " + strings.ToUpper(program.Kind.String()) + " IF EXISTS " + sqltext.Name(name)
}

package check

import (
	"context"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// server is a connection for reading names.
type server struct {
	sqlconn.Server
	query inspect.Query
	close func()
}

func connect(ctx context.Context, url dburl.URL) (*server, error) {
	conn, err := sqlconn.Open(ctx, url, sqlconn.Options{})
	if err != nil {
		return nil, err
	}
	return &server{conn.Server(), conn.Bind(ctx), conn.Close}, nil
}

// inventory is what an account can see of a server, outside the exempt schemas.
type inventory struct {
	schemas map[string]defaults
	objects []object // tables first, and each kind by name
}

type defaults struct{ charset, collation string }

type object struct {
	kind   routing.Kind
	name   routing.Name
	view   bool
	parent string // of a trigger or constraint: its table
}

func (s *server) inventory(router *routing.Router) (inventory, error) {
	found := inventory{schemas: map[string]defaults{}}
	schemas, err := inspect.Schemas(s.query)
	if err != nil {
		return found, err
	}
	for _, schema := range schemas {
		if !router.IsExempt(schema.Name) {
			found.schemas[schema.Name] = defaults{schema.Charset, schema.Collation}
		}
	}
	objects, err := inspect.Objects(s.query)
	for _, o := range objects {
		perTable := o.Kind == routing.KindCheck && s.IsMariaDB()
		ours := o.Kind == routing.KindTrigger && history.IsTrigger(o.Name.Table)
		if !perTable && !ours && !router.IsExempt(o.Name.Schema) {
			found.objects = append(found.objects, object{o.Kind, o.Name, o.IsView(), o.Parent})
		}
	}
	return found, err
}

// presence asks about an entry's target. table is the target table of a constraint.
func (s *server) presence(e routing.Entry, table routing.Name) (inspect.Presence, error) {
	if e.Kind == routing.KindForeignKey || e.Kind == routing.KindCheck {
		return inspect.FindConstraint(table, e.Target.Table, s.query)
	}
	return inspect.Find(e.Kind, e.Target, s.query)
}

package lookup

import (
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// ListFunctions notes the stored functions of a target schema, to tell a bare call of one from a built-in function's.
func (s *Server) ListFunctions(schema string) error {
	if s.Offline() || s.conn.Functions[schema] != nil {
		return nil
	}
	functions, err := s.List(routing.KindFunction, routing.Name{Schema: schema})
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, f := range functions {
		names[strings.ToLower(f.Name.Table)] = true
	}
	if s.conn.Functions == nil {
		s.conn.Functions = map[string]map[string]bool{}
	}
	s.conn.Functions[schema] = names
	return nil
}

// ListDefaultFunctions lists the functions of the default schema, if its tables are renamed in place. It is called
// when the schema is selected, because a look-up before every SELECT ROW_COUNT() would change that statement's answer.
func (s *Server) ListDefaultFunctions() error {
	s.conn.Functions = nil
	route, err := s.conn.Router().Schema(s.conn.Schema)
	if err != nil || !route.InPlace || !s.conn.ServerKnown {
		return err
	}
	err = s.ListFunctions(s.conn.TargetSchema)
	if mysqlerr.IsServerError(err) { // the first bare call asks again
		return nil
	}
	return err
}

// IsBuiltIn reports whether a name is known to be that of no stored function. It asks the target nothing.
func (s *Server) IsBuiltIn(function routing.Name) bool {
	stored := s.conn.Functions[function.Schema]
	return (s.Offline() || stored != nil) && !stored[strings.ToLower(function.Table)]
}

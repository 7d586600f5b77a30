package rewrite

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// guard refuses an unowned program that exists where production keeps its own.
func (s *Session) guard(found *find.Statement, b *binding) error {
	stranger := b.Role != find.Create && b.Role != find.RenameTo || b.Conditional || found.Replace
	switch {
	case b.Role == find.Mention:
		if err := s.listFunctions(b.target.Schema); err != nil {
			return err
		}
		stranger = !s.isBuiltIn(b)
	case !s.offline():
		existing, err := s.list(b.Kind, b.target)
		if err != nil {
			return err
		}
		stranger = len(existing) > 0
	}
	if stranger {
		return errStranger(b.Kind, b.Name)
	}
	return nil
}

func errStranger(kind routing.Kind, name routing.Name) error {
	return fmt.Errorf("%w: %s %s was not created through tableroute, and may work on the original tables beside "+
		"the renamed ones; use it directly on the target, or create it through tableroute under another name",
		ErrNotOwned, kind, name)
}

// listFunctions notes the stored functions of a guarded schema, to tell a bare
// call of one from a built-in function's. It asks once, when the schema is
// selected, because a look-up before every SELECT ROW_COUNT() would change its answer.
func (s *Session) listFunctions(schema string) error {
	if s.offline() || s.functions[routing.Name{Schema: schema}] {
		return nil
	}
	functions, err := s.list(routing.KindFunction, routing.Name{Schema: schema})
	if err != nil {
		return err
	}
	if s.functions == nil {
		s.functions = map[routing.Name]bool{}
	}
	s.functions[routing.Name{Schema: schema}] = true
	for _, f := range functions {
		s.functions[routing.Name{Schema: schema, Table: strings.ToLower(f.name.Table)}] = true
	}
	return nil
}

// primeFunctions lists the functions of the default schema, if it is guarded.
func (s *Session) primeFunctions() error {
	s.functions = nil
	if route, err := s.router().Schema(s.schema); err != nil || !route.InPlace || !s.serverKnown {
		return err
	}
	return s.listFunctions(s.realSchema)
}

// isBuiltIn reports whether a bare call in a guarded schema is known to name no stored function.
func (s *Session) isBuiltIn(b *binding) bool {
	isListed := s.offline() || s.functions[routing.Name{Schema: b.target.Schema}]
	return b.Role == find.Mention && isListed &&
		!s.functions[routing.Name{Schema: b.target.Schema, Table: strings.ToLower(b.target.Table)}]
}

package rewrite

import (
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// Outline says where a statement ends and what it is about.
type Outline struct {
	// Length is the statement's size in bytes, with its semicolon.
	Length int
	// Verb is the keyword that says what it does, in upper case. It is empty for a mere
	// comment, and for a statement that cannot be read but holds no routed name.
	Verb string
	// Defines is set for DDL on a schema or on something in one, and for what cannot be read.
	Defines bool
	// Names are the source tables and views that it creates, changes or drops, once for each
	// mention, or the schema of USE and of database DDL.
	Names []routing.Name
}

// Outline describes the first statement in sql. It changes nothing, and asks neither the ledger nor the target.
func (s *Session) Outline(sql []byte) (Outline, error) {
	defer s.shape.Release()
	p, err := s.plan(sql)
	if err != nil {
		return Outline{}, err
	}
	outline := Outline{Length: min(s.shape.End+1, len(sql)), Verb: p.found.Verb, Defines: p.kind == "ddl" && !p.found.ServerWide}
	if outline.Verb == "" {
		outline.Defines = !s.dialect.IsBlank(sql[:s.shape.End])
	}
	for _, o := range p.found.Objects {
		changes := o.Role == find.Write || o.Role == find.Create || o.Role == find.Drop || o.Role == find.RenameFrom || o.Role == find.RenameTo
		if p.found.Kind == find.Use || changes && !o.Deferred && o.Kind == routing.KindTable {
			outline.Names = append(outline.Names, o.Name)
		}
	}
	return outline, nil
}

package check

import (
	"github.com/tableroute/tableroute/routing"
)

// naming applies the rules to names as a particular target compares them.
type naming struct {
	router *routing.Router
	folds  bool
}

func newNaming(router *routing.Router, folds bool) naming {
	if folds {
		router = router.Folded()
	}
	return naming{router, folds}
}

// key is equal for two objects that the target cannot hold together.
type key struct {
	kind routing.Kind
	name routing.Name
}

func (n naming) key(kind routing.Kind, name routing.Name) key {
	return key{kind, kind.Key(n.fold(name))}
}

// fold returns a name as the ledger holds it.
func (n naming) fold(name routing.Name) routing.Name {
	if n.folds {
		return name.Fold()
	}
	return name
}

func (n naming) schema(name string) string {
	return n.fold(routing.Name{Schema: name}).Schema
}

// schemas returns a server's schemas under the names that the ledger holds.
func (n naming) schemas(content inventory) map[string]defaults {
	schemas := map[string]defaults{}
	for name, d := range content.schemas {
		schemas[n.schema(name)] = d
	}
	return schemas
}

// route returns the target of a table, or of a routine or event, which lives in its schema's home.
func (n naming) route(kind routing.Kind, source routing.Name) (target routing.Name, rule int, err error) {
	if kind == routing.KindTable {
		return n.router.Route(source)
	}
	home, rule, err := n.router.Route(routing.Name{Schema: source.Schema})
	return routing.Name{Schema: home.Schema, Table: source.Table}, rule, err
}

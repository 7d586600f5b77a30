// Package catalogtest has a small schema that tests can read without a server.
package catalogtest

import (
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// Shop is a [catalog.Reader] whose schema shadow has these objects:
//
//	items (id INT AUTO_INCREMENT PRIMARY KEY, v INT)
//	users (name VARCHAR PRIMARY KEY, email VARCHAR UNIQUE, age INT)
//	parts (item INT REFERENCES items ON DELETE CASCADE, number INT, PRIMARY KEY (item, number))
//	audited (id INT PRIMARY KEY), whose trigger writes other.log
//	cheap, a view of items
type Shop struct{}

func shadow(table string) routing.Name { return routing.Name{Schema: "shadow", Table: table} }

func integer(name string) inspect.Column { return inspect.Column{Name: name, Type: "int"} }

func text(name string) inspect.Column {
	return inspect.Column{Name: name, Type: "varchar(9)", Collation: "utf8mb4_general_ci"}
}

func table(key []string, columns ...inspect.Column) *catalog.Table {
	primary := inspect.Index{Name: "PRIMARY", Unique: true, Columns: key}
	return &catalog.Table{Table: inspect.Table{Columns: columns, Indexes: []inspect.Index{primary}}}
}

// FoldsCase is false.
func (Shop) FoldsCase() bool { return false }

// Table describes a table.
func (Shop) Table(name routing.Name) (*catalog.Table, error) {
	switch name {
	case shadow("items"):
		return table([]string{"id"}, inspect.Column{Name: "id", Type: "int", AutoIncrement: true}, integer("v")), nil
	case shadow("users"):
		users := table([]string{"name"}, text("name"), text("email"), integer("age"))
		users.Indexes = append(users.Indexes, inspect.Index{Name: "email", Unique: true, Columns: []string{"email"}})
		return users, nil
	case shadow("parts"):
		return table([]string{"item", "number"}, integer("item"), integer("number")), nil
	case shadow("audited"):
		audited := table([]string{"id"}, integer("id"))
		audited.Triggers = []routing.Name{shadow("audit")}
		return audited, nil
	}
	return &catalog.Table{}, nil
}

// Definition describes an object.
func (s Shop) Definition(kind routing.Kind, name routing.Name) (*catalog.Definition, error) {
	log, items := routing.Name{Schema: "other", Table: "log"}, []profile.Use{{Target: shadow("items")}}
	described, _ := s.Table(name)
	switch {
	case kind == routing.KindTrigger:
		return &catalog.Definition{Uses: []profile.Use{{Target: log, Access: profile.Write}}}, nil
	case name == shadow("cheap"):
		return &catalog.Definition{View: true, Uses: items}, nil
	case name == shadow("parts"):
		return &catalog.Definition{Transactional: true, Uses: items}, nil
	}
	exists := kind == routing.KindTable && (described.Columns != nil || name == log)
	return &catalog.Definition{Absent: !exists, Transactional: exists}, nil
}

// ForeignKeys returns those that a table has a part in.
func (Shop) ForeignKeys(name routing.Name) ([]inspect.ForeignKey, error) {
	if !slices.Contains([]routing.Name{shadow("items"), shadow("parts")}, name) {
		return nil, nil
	}
	return []inspect.ForeignKey{{
		Child: shadow("parts"), Columns: []string{"item"}, Parent: shadow("items"), ParentColumns: []string{"id"},
		OnDelete: "CASCADE", OnUpdate: "RESTRICT",
	}}, nil
}

// Router sends the schema shop to another.
func Router(schema string) *routing.Router {
	router, err := routing.New(routing.Config{Rules: []routing.Rule{{Matcher: []string{"shop.*"},
		TargetSchema: schema}}})
	if err != nil {
		panic(err)
	}
	return router
}

// Analyze reads a statement of a client whose default schema is shop, and routes that to shadow.
func Analyze(sql string) rewrite.Analysis {
	session := rewrite.New(Router("shadow"), rewrite.Options{CacheBytes: 1 << 16}).NewSession("", nil)
	session.Assume(rewrite.Context{Schema: "shop"})
	analysis, err := session.Analyze([]byte(sql))
	if err != nil {
		panic(err)
	}
	return analysis
}

package catalog

import (
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// Reader is the part of a [Catalog] that describes objects.
type Reader interface {
	FoldsCase() bool
	Definition(routing.Kind, routing.Name) (*Definition, error)
	Table(routing.Name) (*Table, error)
	ForeignKeys(routing.Name) ([]inspect.ForeignKey, error)
}

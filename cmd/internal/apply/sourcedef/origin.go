// Package sourcedef knows which tables of a source are followed, and how each was defined at a place in its log.
//
// A log's rows carry no column names, and the source has moved on by the time that they are read. So definitions
// are stored on the target with the checkpoint, and a server works out what each DDL statement does to them.
package sourcedef

import (
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/cmd/internal/apply/scratch"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// Origin is a source server on its way to a target.
type Origin struct {
	Name           string
	Source, Target dburl.URL
	Pair           *dialect.Pair
	Router         *routing.Router // this origin's
	StatusSchema   string
	// SpoolDir takes transactions that are too large for memory. If it is empty, TMPDIR does.
	SpoolDir string
	// Notice gets warnings, from any goroutine.
	Notice func(string)
}

// Key returns a name as the source compares it.
func (o *Origin) Key(name routing.Name) routing.Name {
	if o.Pair.Source.FoldsCase {
		return name.Fold()
	}
	return name
}

// Routed returns a name as the router takes it.
func (o *Origin) Routed(name routing.Name) routing.Name {
	if o.Pair.Target.FoldsCase {
		return name.Fold()
	}
	return name
}

// HoldsData reports whether a schema is the user's. The source may itself be the target of another run.
func (o *Origin) HoldsData(schema string) bool {
	return !o.Router.IsExempt(schema) && schema != o.StatusSchema && !strings.HasPrefix(schema, o.ScratchPrefix())
}

// Follows reports whether a table or a schema is to be on the target.
func (o *Origin) Follows(name routing.Name) bool {
	return o.HoldsData(name.Schema) && o.Router.InScope(o.Routed(name))
}

// ScratchPrefix starts the names of the schemas in which DDL is tried out.
func (o *Origin) ScratchPrefix() string { return scratch.Prefix(o.statusSchema()) }

// statusSchema returns the name as the target keeps it.
func (o *Origin) statusSchema() string { return o.Routed(routing.Name{Schema: o.StatusSchema}).Schema }

// Reader finds the names in the source's statements.
type Reader struct {
	origin  *Origin
	session *rewrite.Session
}

// NewReader returns a Reader for one goroutine.
func (o *Origin) NewReader() *Reader {
	rewriter := rewrite.New(o.Router, rewrite.Options{CacheBytes: 1 << 20})
	return &Reader{o, rewriter.NewSession(o.Pair.Source.Version, nil)}
}

// Analyze returns what a statement is about, with the names as Key gives them.
func (r *Reader) Analyze(sql string, context rewrite.Context) (rewrite.Analysis, error) {
	context.FoldCase = r.origin.Pair.Source.FoldsCase
	r.session.Assume(context)
	analysis, err := r.session.Analyze([]byte(sql))
	for _, names := range [][]routing.Name{analysis.Names, analysis.Reads, analysis.Writes} {
		for i, name := range names {
			names[i] = r.origin.Key(name)
		}
	}
	return analysis, err
}

// Package restore puts source names back in what the target answers:
// column definitions, messages, and the rows of SHOW and its like.
package restore

import (
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/state"
)

// Restorer serves one connection.
type Restorer struct {
	conn        *state.Conn
	statements  []*plan.Routes // those of the present step
	lastNamed   *plan.Routes   // of the last statement with names, which its warnings may quote
	columnNames []byte         // holds what Column returns
}

// New returns the Restorer of a connection.
func New(conn *state.Conn) *Restorer { return &Restorer{conn: conn} }

// Begin starts a step.
func (rr *Restorer) Begin() {
	const keptStatements = 256
	if cap(rr.statements) > keptStatements {
		rr.statements = nil
	}
	rr.statements = rr.statements[:0]
}

// Describe adds a statement that is only being prepared to the step.
func (rr *Restorer) Describe(r *plan.Routes) { rr.statements = append(rr.statements, r) }

// Add adds a statement that is about to run to the step.
func (rr *Restorer) Add(r *plan.Routes) {
	rr.statements = append(rr.statements, r)
	if len(r.Bindings) > 0 {
		rr.lastNamed = r
	}
}

// Replace puts new routes in place of those last added.
func (rr *Restorer) Replace(r *plan.Routes) {
	rr.statements = rr.statements[:len(rr.statements)-1]
	rr.Add(r)
}

// Statements returns the routes of the step's statements.
func (rr *Restorer) Statements() []*plan.Routes { return rr.statements }

func (rr *Restorer) names() *catalog.Names { return plan.Names(rr.conn, rr.statements...) }

// Message puts source names in the text of the step's error.
func (rr *Restorer) Message(code uint16, text []byte) []byte {
	return rr.message(rr.names(), code, text)
}

// LoginMessage is Message for an error that belongs to no step. schema is that of a login in progress, if any.
func (rr *Restorer) LoginMessage(schema string, code uint16, text []byte) []byte {
	names := plan.Names(rr.conn, rr.lastNamed)
	if schema != "" {
		candidates, _ := rr.conn.Rules().DefaultCandidates(schema) // the login has reported any error
		for _, target := range candidates {
			names.Pairs = slices.Insert(names.Pairs, 0, catalog.SchemaPair(schema, target))
		}
	}
	return rr.message(names, code, text)
}

func (rr *Restorer) message(names *catalog.Names, code uint16, text []byte) []byte {
	decoded, ok := rr.conn.ResultsCharset.Decode(text)
	if !ok || !rr.conn.Rules().Renames {
		return text
	}
	if restored := names.Message(code, decoded); restored != decoded {
		if encoded, ok := rr.conn.ResultsCharset.Encode(restored); ok {
			return encoded
		}
	}
	return text
}

package ownership

import (
	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/routing"
)

// ClaimHistory guards the name of a source table's history, at once and whatever becomes of the step.
func (o *Ownership) ClaimHistory(source, name routing.Name) error {
	return history.Claim(o.ledger, source, name, o.server.Query)
}

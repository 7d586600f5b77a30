package schemaddl

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// alter passes ALTER DATABASE on to the targets that are the source's alone.
// For the others the ledger keeps the new defaults, and new tables get them from there.
func (d *ddl) alter() ([]text, error) {
	if err := d.checkExists(); err != nil {
		return nil, err
	}
	invalid := d.readDefaults()
	var statements []text
	for _, target := range d.targets {
		statement, err := d.alterOne(target, invalid)
		if err != nil {
			return nil, err
		}
		if statement != nil {
			statements = append(statements, statement)
		}
	}
	return statements, d.remember()
}

func (d *ddl) alterOne(target string, invalid error) (text, error) {
	isSoleUser := !d.server.Offline() && d.known && !d.route.InPlace && !d.conn.Rules().OthersUse(d.source, target)
	switch {
	case !d.conn.Rules().MayBeShared(d.source, target) || isSoleUser && d.found.Schema.Other:
		return d.on(target, "")
	case d.found.Schema.Other:
		return nil, fmt.Errorf("%w: this ALTER DATABASE of %s would also affect the other tables in %s, where "+
			"only a charset and collation can be kept apart; run it directly on the target",
			routing.ErrTableRoutingFailed, d.source, target)
	case d.server.Offline() || invalid != nil:
		return nil, invalid
	}
	// Setting the present collation again changes nothing, and the target still checks privileges.
	collation, err := d.server.SchemaCollation(target)
	if err != nil {
		return nil, err
	}
	if collation == "" { // there is no such schema, as the target will say
		return d.on(target, "")
	}
	return d.own("ALTER DATABASE " + sqltext.Identifier(target) + " COLLATE " + sqltext.Identifier(collation))
}

package find

import "github.com/tableroute/tableroute/routing"

// recoverTable reads TiDB's RECOVER TABLE t and FLASHBACK TABLE t, which bring back a dropped table.
func (p *parser) recoverTable() {
	p.is(Definition)
	p.next()
	p.expect("TABLE")
	p.table(Create, routing.EventRecoverTable)
}

// splitTable reads TiDB's SPLIT TABLE, which only moves rows between regions.
func (p *parser) splitTable() {
	p.next()
	p.acceptAll("REGION", "FOR", "PARTITION")
	p.expect("TABLE")
	p.table(Lock)
	p.nameless()
}

package verify

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// followed tells whether follow has brought the target to the awaited mark.
func (g *lagGauge) followed(ctx context.Context, conn *sqlconn.Conn) (standing, error) {
	origins, err := binlog.Applied(conn.Bind(ctx), g.options.StatusSchema)
	if err != nil {
		return unknown, required(err)
	}
	m := g.awaited
	at, named := origins[g.options.Router.Origin()]
	if !named && len(origins) == 1 {
		at, named = slices.Collect(maps.Values(origins))[0], true
	}
	if named && at == nil {
		return behind, nil // It is still copying.
	}
	if named && m.isOnLogOf(*at) {
		return m.reachedBy(*at), nil
	}
	// Without --origin, it is the one that reads this server. Servers that never meet may have the same id.
	var candidates []binlog.Position
	for _, at := range origins {
		if at != nil && m.isOnLogOf(*at) {
			candidates = append(candidates, *at)
		}
	}
	if len(candidates) != 1 {
		return unknown, nil
	}
	return m.reachedBy(candidates[0]), nil
}

func (m *mark) isOnLogOf(p binlog.Position) bool {
	applied := parseGTIDs(p.GTIDs())
	if strings.Contains(p.GTIDs(), ":") { // MySQL's UUIDs tell servers apart better than their ids do.
		return applied.related(m.gtids)
	}
	return applied.related(m.gtids) || uint64(p.ServerID) == m.serverID
}

func (m *mark) reachedBy(p binlog.Position) standing {
	switch {
	case p.ByGTID && len(m.gtids.runs) > 0:
		return standingOf(parseGTIDs(p.GTIDs()).covers(m.gtids, false))
	case m.end.File != "":
		return standingOf(!p.Before(m.end))
	}
	return unknown
}

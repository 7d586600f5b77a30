package verify

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// lagGauge tells how far the target may be behind, whatever feeds it.
type lagGauge struct {
	mu       sync.Mutex
	observed time.Duration // the longest that a row of this run took to arrive
}

func (g *lagGauge) observe(lag time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.observed = max(g.observed, lag)
}

// read returns the observed lag, or a replica's own figure if that is higher. A stopped replica gives none.
func (g *lagGauge) read(ctx context.Context, conn *sqlconn.Conn) (time.Duration, error) {
	show := "SHOW REPLICA STATUS"
	if conn.Server().IsMariaDB() {
		show = "SHOW ALL SLAVES STATUS"
	}
	channels, err := conn.Records(ctx, show)
	if err != nil && !mysqlerr.IsServerError(err) { // The privilege is optional.
		return 0, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	lag := g.observed
	for _, channel := range channels {
		seconds, _ := strconv.Atoi(cmp.Or(channel["seconds_behind_source"], channel["seconds_behind_master"]))
		lag = max(lag, time.Duration(seconds)*time.Second)
	}
	return lag, nil
}

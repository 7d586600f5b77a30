package verify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

var errBehind = errors.New("the target is too far behind")

// standing is where the target is, compared with a mark. Of several feeds, the highest counts.
type standing int

const (
	unknown standing = iota
	reached
	restarted // the feed was down when the mark was taken, so only a new one can tell
	behind
)

func standingOf(hasReached bool) standing {
	if hasReached {
		return reached
	}
	return behind
}

// mark is where the source's log ended at some time, as far as the accounts may know.
type mark struct {
	taken    time.Time
	serverID uint64
	gtids    gtids
	end      binlog.Position // has no File if it is not known
	channels []channel       // the target's
}

func takeMark(ctx context.Context, conn *sqlconn.Conn) (*mark, error) {
	m := &mark{taken: time.Now()}
	facts := "SELECT @@server_id, IF(@@global.gtid_mode = 'ON', @@global.gtid_executed, '')"
	if conn.Server().IsMariaDB() {
		facts = "SELECT @@server_id, @@global.gtid_binlog_pos"
	}
	rows, err := conn.Query(ctx, facts)
	if err != nil {
		return m, required(err)
	}
	m.serverID, m.gtids = unsigned(rows[0][0]), parseGTIDs(rows[0][1])
	m.end, err = binlog.End(ctx, conn)
	if errors.Is(err, binlog.ErrNoLog) {
		return m, nil
	}
	return m, required(err)
}

// lagGauge tells how far the target may be behind. It is used by one round of looks at a time.
type lagGauge struct {
	options  *Options
	observed time.Duration // the longest that a row of this run took to arrive
	awaited  *mark
	complete time.Time // the target lacks nothing from before this, as far as positions tell
	noticed  bool
}

// reading is a lag in time, which any feed shows sooner or later, and one by positions, which not all have.
type reading struct {
	lag      time.Duration
	complete time.Time
}

// overdue reports whether what the source has had since some time should have arrived by another.
func (r reading) overdue(since, now time.Time, settle time.Duration) bool {
	return r.complete.After(since) && now.Sub(since) >= r.lag+settle
}

func (g *lagGauge) observe(lag time.Duration) { g.observed = max(g.observed, lag) }

func (g *lagGauge) read(ctx context.Context, conns *pair) (reading, error) {
	isNew := g.awaited == nil
	if isNew {
		m, err := takeMark(ctx, conns[source])
		if err != nil {
			return reading{}, source.blame(err)
		}
		g.awaited = m
	}
	own, err := readReplica(ctx, conns[target])
	if err != nil {
		return reading{}, target.blame(err)
	}
	if isNew {
		g.awaited.channels = own.channels
	}
	followed, err := g.followed(ctx, conns[target])
	if err != nil {
		return reading{}, target.blame(err)
	}

	lag := g.observed
	for _, c := range own.channels {
		lag = max(lag, c.lag)
	}
	switch max(own.reached(g.awaited), followed) {
	case behind:
		err = g.wait(followed)
	case restarted:
		g.awaited = nil
	default:
		g.complete, g.awaited = g.awaited.taken, nil
	}
	if lag > g.options.MaxLag {
		err = fmt.Errorf("%w (%s); let it catch up, or raise --max-lag", errBehind, lag.Round(time.Second))
	}
	return reading{lag, g.complete}, err
}

// wait says once what the run is waiting for, and gives up after MaxLag.
func (g *lagGauge) wait(followed standing) error {
	feed := "its replication"
	if followed == behind {
		feed = "follow"
	}
	waited := time.Since(g.awaited.taken)
	if waited > g.options.MaxLag {
		return fmt.Errorf("%w: %s has not reached where the source was %s ago; let it catch up, raise --max-lag, "+
			"or compare it as it is with --settle 0", errBehind, feed, waited.Round(time.Second))
	}
	if waited > 2*g.options.Settle && !g.noticed {
		g.noticed = true
		g.options.Notice("the target is behind the source; waiting for " + feed + " to catch up")
	}
	return nil
}

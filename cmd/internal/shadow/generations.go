package shadow

import (
	"slices"
	"sync"

	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/replay"
	"github.com/tableroute/tableroute/routing"
)

// maxGenerations bounds the sets of rules that are kept for queued traffic.
const maxGenerations = 8

// generations numbers the rules that reloads bring, so that a queued unit is replayed under those of its time.
type generations struct {
	mu   sync.Mutex
	list []generation // the oldest first; never empty once recording has started
}

type generation struct {
	id      uint64 // the time at which it was added, so that an earlier run's are lower
	primary *routing.Router
	rules   *replay.Rules
}

func (g *generations) add(primary *routing.Router, rules *replay.Rules) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.list = append(g.list, generation{uint64(record.Now()), primary, rules})
	g.list = slices.Delete(g.list, 0, max(0, len(g.list)-maxGenerations))
}

func (g *generations) idOf(primary *routing.Router) uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, known := range g.list {
		if known.primary == primary {
			return known.id
		}
	}
	return g.list[len(g.list)-1].id
}

// byID returns the oldest rules in place of those that are gone, and the newest for 0.
func (g *generations) byID(id uint64) *replay.Rules {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, known := range g.list {
		if known.id >= id && id != 0 {
			return known.rules
		}
	}
	return g.list[len(g.list)-1].rules
}

package replay

import (
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/shadow/footprint"
)

// gate is closed when some earlier work is done.
type gate <-chan struct{}

func (g gate) isOpen() bool {
	select {
	case <-g:
		return true
	default:
		return false
	}
}

// claim is an access by a task that may still be running.
type claim struct {
	task *task
	rows footprint.Rows
	mode footprint.Mode
}

// claims orders tasks by what they touch. Each waits only for earlier ones, so none waits for ever.
type claims map[footprint.Resource][]claim

// add enters an access, and appends to gates what must happen before it.
func (c claims) add(gates []gate, t *task, access footprint.Access) []gate {
	list := slices.DeleteFunc(c[access.Resource], func(old claim) bool { return old.task.finished })
	excludes := access.Mode >= footprint.Lock
	isCovered := false
	for _, old := range list {
		if old.task == t {
			isCovered = isCovered || old.mode >= access.Mode && (old.rows == access.Rows || old.rows == footprint.All)
			continue
		}
		if !excludes && old.mode < footprint.Lock || !old.rows.Overlaps(access.Rows) {
			continue
		}
		g := gate(old.task.done)
		if old.mode == footprint.Look { // a plain read holds no lock, so the rest of its transaction does not matter
			g = old.task.read
		}
		if len(gates) == 0 || gates[len(gates)-1] != g {
			gates = append(gates, g)
		}
	}
	if excludes && access.Rows == footprint.All { // whoever would wait for the others now waits for this one
		list, isCovered = list[:0], false
	}
	if !isCovered {
		list = append(list, claim{t, access.Rows, access.Mode})
	}
	c[access.Resource] = list
	return gates
}

// sweep lets go of finished tasks.
func (c claims) sweep() {
	for resource, list := range c {
		c[resource] = slices.DeleteFunc(list, func(old claim) bool { return old.task.finished })
		if len(c[resource]) == 0 {
			delete(c, resource)
		}
	}
}

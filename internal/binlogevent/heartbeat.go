package binlogevent

import "slices"

// Heartbeat is either kind of Heartbeat event: how far the source has read.
type Heartbeat struct {
	Position uint64

	event  Event
	fields []field
}

const (
	heartbeatFile     = 1
	heartbeatPosition = 2
)

// Heartbeat decodes a Heartbeat or Heartbeat_v2 event.
func (e Event) Heartbeat() (Heartbeat, error) {
	h := Heartbeat{Position: uint64(e.End()), event: e}
	if e.Type() != TypeHeartbeatV2 {
		return h, nil
	}
	c := cursor{rest: e.body()}
	h.fields = c.fields()
	for _, f := range h.fields {
		if f.id == heartbeatPosition && f.number() != 0 {
			h.Position = f.number()
		}
	}
	return h, c.err("Heartbeat")
}

// At returns the heartbeat with another position.
func (h Heartbeat) At(position uint64) Event {
	body := h.event.body()
	if h.event.Type() == TypeHeartbeatV2 {
		others := slices.DeleteFunc(slices.Clone(h.fields), func(f field) bool { return f.id == heartbeatPosition })
		body = encodeFields(append(others, numberField(heartbeatPosition, position)))
	}
	moved := h.event.with(h.event.Type(), body)
	moved.setEnd(uint32(position))
	return moved
}

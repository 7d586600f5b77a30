package binlogevent

import "encoding/binary"

// Rotate is a Rotate event: where the next event comes from.
type Rotate struct {
	File     string
	Position uint64
}

// Rotate decodes a Rotate event.
func (e Event) Rotate() (Rotate, error) {
	c := cursor{rest: e.body()}
	position := c.fixed(8)
	return Rotate{File: string(c.rest), Position: position}, c.err("Rotate")
}

// WithRotate returns a Rotate event that leads elsewhere.
func (e Event) WithRotate(to Rotate) Event {
	return e.with(TypeRotate, binary.LittleEndian.AppendUint64(nil, to.Position), []byte(to.File))
}

// Package wire encodes and decodes the messages of the MySQL protocol.
//
// The codecs are pure: they know nothing of sockets or policy, what they return aliases
// their input, and input that is short or inconsistent yields [ErrMalformed].
package wire

import "errors"

const (
	// MaxFrame is the most that one frame carries. A full frame is always followed by another.
	MaxFrame = 1<<24 - 1
	// MaxPacket is the largest payload that a server accepts.
	MaxPacket = 1 << 30
)

// ErrMalformed is a packet that cannot be decoded.
var ErrMalformed = errors.New("malformed packet")

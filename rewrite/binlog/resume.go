package binlog

import event "github.com/tableroute/tableroute/internal/binlogevent"

// A MariaDB replica that reconnects inside a transaction keeps the part that it has, and skips
// that many events. If the filters have changed meanwhile, those are other events, and it loses
// rows silently. It rolls the part back instead, as MySQL does, if the log seems to have another name.

// startAfresh returns the events that make a replica take all of the transaction that gtid begins.
// What it cannot roll back, it must go on counting, or it would apply rows twice.
func (s *Stream) startAfresh(gtid event.Event) []event.Event {
	if !s.options.ResumesByCount || s.position.file == "" || !gtid.CanRollBack() {
		return nil
	}
	// A replica's workers only move their position forward, and its UNTIL gives up at a name of another series.
	otherFile := s.position.series + ".0"
	start := s.position.source - uint64(len(gtid.Bytes()))
	s.position.replica = start
	return []event.Event{
		s.format.Rotation(event.Rotate{File: otherFile, Position: start}),
		s.format.Rotation(event.Rotate{File: s.position.file, Position: start}),
		s.format.Repeated(), // a rotation makes the replica forget it
	}
}

package debezium

import "fmt"

// A file and an offset do not always grow. The offset wraps in a large transaction, and both start
// anew when the connector moves to another server. This file makes events comparable all the same.

const (
	// wrap is where the connector's offsets start again. Only one transaction can take a file that far.
	wrap = 1 << 32
	// near is how far an event may be from the one before it, where there is a choice of wraps.
	near = 64 << 20
)

func distance(a, b uint64) uint64 { return max(a, b) - min(a, b) }

// unwrap returns an event's true offset, given the position of the table's event before it in the input.
func (p *progress) unwrap(s stamp, previous position) (uint64, error) {
	from := p.at.offset
	switch {
	case s.snapshot || s.file != p.at.file || s.gtid != p.at.gtid || from < wrap/2 || s.offset >= wrap:
		return s.offset, nil
	case s.gtid == gtid{} && s.millis < p.Newest:
		return s.offset, nil // It is from an earlier transaction.
	case s.sameTransaction(p.at) && s.offset == p.Began:
		return s.offset, nil
	case previous.file == s.file && previous.gtid == s.gtid:
		from = previous.offset
	}
	offset := s.offset + (from+wrap/2-min(s.offset, from+wrap/2))/wrap*wrap // the nearest
	oneChoice := s.sameTransaction(p.at) && p.at.offset-min(p.Began, p.at.offset) < wrap/2
	if !oneChoice && distance(offset, from) > near && max(offset, p.at.offset) >= wrap {
		return 0, fmt.Errorf("%w: the transaction at %s takes the log past 4 GiB, where positions start again, and "+
			"nothing tells whether this event is before that or after; turn on GTIDs and feed the transaction "+
			"from its start, or take a new snapshot", ErrPosition, p.at)
	}
	return offset, nil
}

// formerLog is how far a table had come in the log of a server that the connector has left.
type formerLog struct {
	End    position `json:"end"`
	Newest uint64   `json:"newest_ms"`
}

// holds reports whether an event is from that log. Its position then says nothing in the present one.
func (f *formerLog) holds(s stamp, at position) bool {
	return f != nil && !s.gtid.orders(at.gtid) && s.millis <= f.Newest && s.compareInLog(f.End) <= 0
}

// hasMoved reports whether an event is surely later than all that the table has, although its place in the
// log is earlier. It is then from another server's log.
func (p *progress) hasMoved(s stamp) bool {
	if s.gtid.series == 0 {
		return false
	}
	if s.gtid.orders(p.at.gtid) || s.gtid.orders(p.changedAt.gtid) {
		return s.gtid.compare(p.at.gtid) > 0 && s.compareInLog(p.at) < 0 ||
			s.gtid.compare(p.changedAt.gtid) > 0 && s.compareInLog(p.changedAt) < 0
	}
	end := p.end()
	return p.isNewer(s) && s.file != end.file && s.compareInLog(end) < 0
}

// isNewer reports whether an event's time rules out that it has been applied.
func (p *progress) isNewer(s stamp) bool { return p.Newest != 0 && s.millis > p.Newest }

func (p *progress) end() position {
	if p.changedAt.compareInLog(p.at) > 0 {
		return p.changedAt
	}
	return p.at
}

// leaveLog forgets the files and offsets, which mean nothing in another server's log.
func (p *progress) leaveLog() {
	p.Former = &formerLog{p.end(), p.Newest}
	p.at.file, p.at.offset, p.changedAt.file, p.changedAt.offset = "", 0, "", 0
}

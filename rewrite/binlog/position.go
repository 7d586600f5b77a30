package binlog

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	event "github.com/tableroute/tableroute/internal/binlogevent"
)

// position follows the two counts of where a stream is, which drift apart as
// events change length and meet again at each rotation.
type position struct {
	file   string
	series string // file without its number
	log    string // the server and the series
	number uint64

	source   uint64
	previous uint64 // source before the last event
	// replica is what a GTID replica makes of the events sent. MySQL adds up their
	// lengths; MariaDB does too, but catches up with any end position beyond the sum.
	replica uint64
	// reader is the last end position sent.
	reader uint64

	isFromFirstEvent bool // the file is the source's first, and is read from its start
}

func (p *position) received(e event.Event) {
	p.previous = p.source
	switch {
	case e.Type().Class() == event.ClassHeartbeat:
	case e.End() != 0:
		// Headers hold 32 bits, and one large transaction can take a file beyond that.
		end := p.source&^math.MaxUint32 | uint64(e.End())
		if end+math.MaxInt32 < p.source {
			end += math.MaxUint32 + 1
		}
		p.source = end
	case isInLog(e):
		p.source += uint64(len(e.Bytes())) // MariaDB 11.4 leaves the position out inside transactions
	}
}

func (p *position) sent(e event.Event, mariaDB bool) {
	if class := e.Type().Class(); class == event.ClassRotate || class == event.ClassHeartbeat {
		return
	}
	if isInLog(e) {
		p.replica += uint64(len(e.Bytes()))
	}
	p.reader = max(p.reader, uint64(e.End()))
	if mariaDB {
		p.replica = max(p.replica, p.reader)
	}
}

// isInLog reports whether an event takes up room at this point of the log.
func isInLog(e event.Event) bool {
	startsFile := e.Type() == event.TypeFormatDescription || e.Type() == event.TypeStartEncryption
	isRepeated := startsFile && e.End() == 0
	return !e.Artificial() && !isRepeated
}

func (p *position) rotate(e event.Event) error {
	next, err := e.Rotate()
	*p = position{file: next.File, series: next.File}
	p.source, p.replica, p.reader = next.Position, next.Position, next.Position
	if dot := strings.LastIndexByte(next.File, '.'); dot >= 0 {
		if number, err := strconv.ParseUint(next.File[dot+1:], 10, 32); err == nil {
			p.series, p.number = next.File[:dot], number
		}
	}
	p.isFromFirstEvent = p.number <= 1 && next.Position <= firstEvent
	p.log = fmt.Sprint(e.Server(), "/", p.series)
	return err
}

// heartbeat raises a heartbeat to the replica's own count, because a lower one stops the replica.
func (p *position) heartbeat(e event.Event) (event.Event, error) {
	beat, err := e.Heartbeat()
	if err != nil || beat.Position >= p.replica {
		p.replica = max(p.replica, beat.Position)
		return e, err
	}
	return beat.At(p.replica), nil
}

// place returns the source's coordinates as one number that grows across files.
func (p *position) place() place {
	const offsetBits = 36
	return place{Origin: p.log, Sequence: p.number<<offsetBits | p.source}
}

package binlog

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/routing"
)

// ErrFilePosition is a file and position from which a stream cannot resume exactly.
const ErrFilePosition routing.Cause = "ErrFilePosition"

const (
	firstEvent = 4 // the position after a file's magic number
	// checkpointBytes is about the most of the source's log that is read twice when a client resumes.
	checkpointBytes = 16 << 20
	// keptBufferBytes bounds what one large event leaves allocated.
	keptBufferBytes = 1 << 20
)

// routedLog gives events positions of their own, for a client that adds up lengths to know where it is.
//
// The client starts at the source's coordinates, such as binlog.000007:1234, and is at once rotated to
// binlog_routed<id>.000007. So the name says whose positions it asks for when it comes back. The log is
// not stored. The journal has its rules and some checkpoints, and the stream translates the source's log
// again from the last of those, sending nothing until it is where the client was. New rules start a new log.
type routedLog struct {
	journal     *Journal
	id          uint64 // 0 while the client is still in the source's log
	digest      []byte // of the rules
	annotations bool

	count    uint64 // the position after the last event
	resumeAt uint64 // the client's position, until count has reached it

	checkpoint checkpoint // the start of the latest transaction
	stored     checkpoint // the latest that needs no write

	statements wholeStatements // for MariaDB
	buffer     []byte          // holds one call's output
}

var routedName = regexp.MustCompile(`^(.*)_routed(\d{13})(\.\d+)$`)

// parseRoutedName returns the source's file that a routed name stands for. For any other name id is 0.
func parseRoutedName(name string) (file string, id uint64) {
	match := routedName.FindStringSubmatch(name)
	if match == nil {
		return name, 0
	}
	id, _ = strconv.ParseUint(match[2], 10, 64) // thirteen digits fit
	return match[1] + match[3], id
}

// routedFile names a source's file in a routed log. The name sorts after the source's, as replicas require.
func routedFile(source string, id uint64) string {
	dot := strings.LastIndexByte(source, '.')
	if id == 0 || dot < 0 {
		return source
	}
	return fmt.Sprintf("%s_routed%013d%s", source[:dot], id, source[dot:])
}

func (l *routedLog) file(source string) string { return routedFile(source, l.id) }

// position returns where the client is.
func (l *routedLog) position() uint64 { return max(l.count, l.resumeAt) }

func (l *routedLog) errLost(why string) error {
	return fmt.Errorf("%w: %s, so the stream cannot resume exactly; give the relay the state-dir that it had, "+
		"or start from the source's own coordinates", ErrFilePosition, why)
}

// resume prepares to go on from a position in a file of the log id. It returns the log's rules.
func (l *routedLog) resume(id uint64, file string, position uint64) (routing.Config, error) {
	record, config, err := l.journal.findLog(id)
	if err != nil {
		return config, err
	}
	if record.Rules == nil {
		return config, l.errLost("the journal does not know " + routedFile(file, id))
	}
	from, found, err := l.journal.findCheckpoint(id, file, position)
	switch {
	case err != nil:
		return config, err
	case !found && (file == record.FirstFile || position < firstEvent):
		return config, l.errLost(fmt.Sprintf("%s starts after position %d", routedFile(file, id), position))
	case !found:
		from = checkpoint{file, firstEvent, firstEvent}
	}
	l.id, l.digest, l.annotations = id, record.Rules, record.Annotations
	l.count, l.resumeAt, l.checkpoint, l.stored = from.routed, position, from, from
	return config, nil
}

// follow starts a new log, and returns the event that tells the client. It does nothing if the log has these rules.
func (l *routedLog) follow(router *routing.Router, format event.Format, at *position) (rotation []byte, err error) {
	r, err := rulesOf(router)
	if err != nil || bytes.Equal(r.digest, l.digest) {
		return nil, err
	}
	// mysqlbinlog counts the Rotate event, whose length is the same for every id.
	size := len(format.Renaming(event.Rotate{File: routedFile(at.file, 1)}).Bytes())
	first := checkpoint{at.file, at.source, l.count + uint64(size)}
	id, err := l.journal.addLog(r, l.annotations, first)
	if err != nil {
		return nil, err
	}
	l.id, l.digest, l.count, l.checkpoint, l.stored = id, r.digest, first.routed, first, first
	return format.Renaming(event.Rotate{File: l.file(at.file), Position: l.count}).Bytes(), nil
}

// mark notes a point between two transactions.
func (l *routedLog) mark(at *position) error {
	if at.source > math.MaxUint32 { // a dump cannot start there
		return nil
	}
	l.checkpoint = checkpoint{at.file, at.source, l.count}
	if l.stored.file != at.file {
		l.stored = checkpoint{at.file, firstEvent, firstEvent}
	}
	if at.source-l.stored.source < checkpointBytes {
		return nil
	}
	return l.save()
}

func (l *routedLog) save() error {
	if l.id == 0 || l.checkpoint == l.stored {
		return nil
	}
	l.stored = l.checkpoint
	return l.journal.addCheckpoint(l.id, l.checkpoint)
}

// reuseBuffer ends the life of the events that number has returned.
func (l *routedLog) reuseBuffer() {
	l.buffer = l.buffer[:0]
	if cap(l.buffer) > keptBufferBytes {
		l.buffer = nil
	}
}

// number appends an event with the log's position in it, unless the client has it already.
func (l *routedLog) number(out [][]byte, e event.Event, format *event.Format) ([][]byte, error) {
	if e.Type() == event.TypeRotate {
		return l.rotate(out, e)
	}
	if !isInLog(e) {
		return append(out, e.Bytes()), nil
	}
	start := l.count
	l.count += uint64(len(e.Bytes()))
	switch {
	case start >= l.resumeAt:
		from := len(l.buffer)
		l.buffer = e.AppendAt(l.buffer, uint32(l.count))
		return append(out, l.buffer[from:]), nil
	case l.count > l.resumeAt:
		return nil, l.errLost(fmt.Sprintf("no event of the routed log starts at position %d", l.resumeAt))
	case e.Type() == event.TypeFormatDescription:
		return append(out, format.Repeated().Bytes()), nil
	}
	return out, nil
}

func (l *routedLog) rotate(out [][]byte, e event.Event) ([][]byte, error) {
	to, err := e.Rotate()
	if err != nil {
		return nil, err
	}
	renamed := event.Rotate{File: l.file(to.File), Position: to.Position}
	if l.resumeAt != 0 && !isInLog(e) && to.File == l.stored.file { // the one that begins the dump
		renamed.Position = l.resumeAt
		return append(out, e.WithRotate(renamed).Bytes()), nil
	}
	if l.count < l.resumeAt {
		return nil, l.errBeyondEnd()
	}
	sent := e.WithRotate(renamed)
	if isInLog(e) {
		sent = sent.At(uint32(l.count) + uint32(len(sent.Bytes())))
	}
	l.count, l.resumeAt = to.Position, 0
	return append(out, sent.Bytes()), nil
}

func (l *routedLog) errBeyondEnd() error {
	return l.errLost(fmt.Sprintf("position %d lies beyond the end of the routed file, at %d", l.resumeAt, l.count))
}

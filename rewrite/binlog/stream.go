// Package binlog translates a replication stream, so that a replica or a binlog
// reader sees routed names. It reads MySQL's and MariaDB's binary log events.
//
// Events change length. They keep the source's end positions for GTID replicas, and for
// readers that take positions from event headers. A client that adds up lengths to find
// its position gets a log with positions of its own; see [Stream.Seek].
package binlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/rewrite/internal/rowevents"
	"github.com/tableroute/tableroute/routing"
)

// Options describe one stream.
type Options struct {
	// Rewriter is asked for the rules in force at the start of each transaction.
	Rewriter func() *rewrite.Rewriter
	// Journal belongs to the Rewriter's ledger, and is shared by all its streams.
	Journal *Journal
	// ServerVersion is the source's, as in its greeting.
	ServerVersion string
	// FoldCase is set if the source's lower_case_table_names is not 0.
	FoldCase bool
	// ByPosition is set for a reader that resumes at the source's positions, which it takes from event headers.
	ByPosition bool
	// ResumesByCount is set for a MariaDB replica, which may skip the events that it has of its first transaction.
	ResumesByCount bool
	// Notice, if set, receives what an operator should read in a log.
	Notice func(text string)
}

// Stream translates the events of one binlog dump. It is not safe for concurrent use.
type Stream struct {
	options     Options
	mariaDB     bool
	sessions    *sessions
	rows        rowevents.Translator
	repacker    event.Repacker
	temporaries temporaryCache

	format      *event.Format // nil before the first format description
	position    position
	routed      *routedLog  // nil unless the stream has positions of its own
	aligned     *alignedLog // nil unless the stream is for mysqlbinlog, and keeps to the source's
	isRereading bool
	transaction transaction
	begun       bool   // a transaction has come
	timestamp   uint32 // of the last transaction; 0 if the source has since said that there is no more
	// reached has the next sequence number of each origin that the stream has met.
	reached marks
	// opening is a transaction's GTID, BEGIN and savepoints, which wait for its first change.
	// If that is refused, the replica holds no part of a transaction, for which STOP REPLICA would wait.
	opening []event.Event
	// context waits for its query, and is dropped if that is.
	context []event.Event
	// ahead holds transactions of the relay's own, which go before the source's.
	ahead []event.Event

	events []event.Event
	output [][]byte
}

// NewStream returns a stream that expects the first event of a dump.
func NewStream(options Options) *Stream {
	if options.Notice == nil {
		options.Notice = func(string) {}
	}
	s := &Stream{
		options: options, mariaDB: strings.Contains(options.ServerVersion, "MariaDB"),
		reached: marks{}, temporaries: temporaryCache{},
	}
	s.rows = rowevents.Translator{
		FoldCase: options.FoldCase, Write: s.writeRows, Skip: s.skipRows, Annotate: s.annotate,
	}
	s.useRules(options.Rewriter())
	return s
}

func (s *Stream) useRules(rewriter *rewrite.Rewriter) {
	s.sessions, s.rows.Router = newSessions(rewriter, &s.options), rewriter.Router()
}

// Translate takes the source's next event and returns the events to send on, which are valid until the
// next call and may alias raw. There may be none or several, but the event that ends a transaction always
// yields its last, unless the stream is [Stream.Rereading].
//
// An error wraps a [routing.Cause]. The stream must end there.
func (s *Stream) Translate(raw []byte) ([][]byte, error) {
	clear(s.events)
	clear(s.output)
	s.events, s.output = s.events[:0], s.output[:0]
	err := s.translate(raw)
	if err == nil {
		err = s.emit()
	}
	if err != nil {
		return nil, s.refusal(err)
	}
	return s.output, nil
}

// Position returns the source's own coordinates after the last event.
func (s *Stream) Position() (file string, offset uint64) {
	return s.position.file, s.position.source
}

// Progress is how far a stream has read.
type Progress struct {
	File     string
	Position uint64
	// Time is when the source logged the last transaction. It is zero if the source has no more to send.
	Time time.Time

	gtid event.GTID
}

// GTID returns that of the last transaction, or "" if it has none.
func (p Progress) GTID() string {
	if p.gtid == (event.GTID{}) {
		return ""
	}
	return p.gtid.String()
}

// Progress describes the stream after the last event, in the source's terms.
func (s *Stream) Progress() Progress {
	p := Progress{File: s.position.file, Position: s.position.source, gtid: s.transaction.gtid}
	if s.timestamp != 0 {
		p.Time = time.Unix(int64(s.timestamp), 0)
	}
	return p
}

// Heartbeat returns an event that leaves the client where it is, for a stream that has had nothing else
// to send for a while. It returns nil if the dump has not come far enough for one.
func (s *Stream) Heartbeat() []byte {
	file, position := s.position.file, s.position.replica
	switch {
	case s.format == nil || file == "":
		return nil
	case s.aligned != nil:
		return s.format.Unchecked().Heartbeat(file, s.aligned.count, s.mariaDB).Bytes()
	case s.routed != nil:
		file, position = s.routed.file(file), s.routed.position()
	case s.options.ByPosition:
		position = s.position.reader
	}
	return s.format.Heartbeat(file, position, s.mariaDB).Bytes()
}

func (s *Stream) translate(raw []byte) error {
	e, err := s.parse(raw)
	if err != nil {
		return err
	}
	class := e.Type().Class()
	if class == event.ClassGTID && s.holdsNothing() {
		if err := s.betweenTransactions(); err != nil {
			return err
		}
	}
	s.position.received(e)
	switch class {
	case event.ClassFormat:
		var format event.Format
		format, err = e.Format()
		s.format = &format
	case event.ClassRotate:
		err = s.position.rotate(e)
	case event.ClassHeartbeat:
		s.timestamp = 0
		if !s.options.ByPosition {
			e, err = s.position.heartbeat(e)
		}
	case event.ClassPayload:
		s.events, s.opening = append(s.events, s.opening...), nil // the GTID stays outside
		e, err = s.repack(e)
	case event.ClassGTID:
		return s.startTransaction(e)
	default:
		s.events, err = s.admit(s.events, e)
		return err
	}
	s.events = append(s.events, e)
	return err
}

// holdsNothing reports whether the client has all that the source's events so far become.
func (s *Stream) holdsNothing() bool {
	return len(s.opening)+len(s.context) == 0 && !s.rows.InStatement()
}

// betweenTransactions takes up a reload.
func (s *Stream) betweenTransactions() error {
	rewriter := s.options.Rewriter()
	reloaded := rewriter != s.sessions.rewriter && !s.isRereading
	if reloaded {
		s.useRules(rewriter)
	}
	switch {
	case s.aligned != nil:
		return s.checkAlignment()
	case s.routed == nil:
		return nil
	case reloaded:
		return s.followRulesInLog(*s.format)
	}
	return s.routed.mark(&s.position)
}

func (s *Stream) startTransaction(gtid event.Event) (err error) {
	s.events, err = s.admit(s.events, gtid)
	if err != nil {
		return err
	}
	s.timestamp, s.transaction.start = gtid.Timestamp(), s.opening[len(s.opening)-1]
	if !s.begun {
		s.events, s.begun = append(s.events, s.startAfresh(gtid)...), true
		s.warnIfUnseeded()
	}
	return nil
}

// emit moves the events of this call to the output.
func (s *Stream) emit() (err error) {
	if len(s.ahead) > 0 {
		s.events, s.ahead = slices.Insert(s.events, 0, s.ahead...), nil
	}
	if len(s.opening) == 0 {
		s.transaction.start = event.Event{}
	}
	if s.aligned != nil {
		s.output, err = s.aligned.align(s.output, s.events, &s.position, s.format)
		return err
	}
	if s.routed != nil {
		s.routed.reuseBuffer()
		return s.emitRouted()
	}
	for _, e := range s.events {
		s.position.sent(e, s.mariaDB)
		s.output = append(s.output, e.Bytes())
	}
	return nil
}

// parse verifies the checksum, because a new one would hide damage from the replica.
func (s *Stream) parse(raw []byte) (event.Event, error) {
	e, err := event.Parse(raw, false)
	if err != nil {
		return e, err
	}
	switch class := e.Type().Class(); {
	case class == event.ClassFormat:
		return e, nil
	case class == event.ClassRotate || class == event.ClassHeartbeat:
		// These can precede the format description that applies to them.
		e, _, err = event.Cut(raw)
		return e, err
	case s.format == nil:
		return e, fmt.Errorf("%w: type %d came before any format description", event.ErrMalformed, e.Type())
	}
	e, err = event.Parse(raw, s.format.Checksummed)
	if err != nil {
		return e, err
	}
	return e, e.Verify()
}

func (s *Stream) repack(payload event.Event) (event.Event, error) {
	var out []event.Event
	repacked, err := s.repacker.Repack(payload, func(inner event.Event) (_ []event.Event, err error) {
		out, err = s.admit(out[:0], inner)
		return out, err
	})
	if err == nil {
		out, err = s.rows.Flush(nil)
	}
	if err == nil && len(out)+len(s.opening)+len(s.context) > 0 {
		err = fmt.Errorf("%w: a compressed transaction ends before its commit", event.ErrMalformed)
	}
	return repacked, err
}

// admit fills an empty out with what e becomes, but holds back the opening of a transaction.
func (s *Stream) admit(out []event.Event, e event.Event) ([]event.Event, error) {
	s.transaction.opening = false
	out, err := s.route(out, e)
	switch {
	case err != nil:
		return nil, err
	case s.transaction.opening:
		for _, routed := range out {
			s.opening = append(s.opening, routed.Clone())
		}
		return out[:0], nil
	case len(out) > 0:
		out, s.opening = slices.Insert(out, 0, s.opening...), s.opening[:0]
	}
	return out, nil
}

// route handles the events that transactions are made of, whether compressed or not.
func (s *Stream) route(out []event.Event, e event.Event) ([]event.Event, error) {
	class := e.Type().Class()
	switch {
	case class == event.ClassAnnotation || class == event.ClassTableMap || class == event.ClassRows:
		return s.rows.Translate(s.releaseContext(out), e)
	case class == event.ClassUnknown && e.Ignorable():
		return append(out, e), nil
	}
	out, err := s.rows.Flush(out)
	if err != nil {
		return nil, err
	}
	switch class {
	case event.ClassContext:
		s.context = append(s.context, e.Clone())
		return out, nil
	case event.ClassQuery:
		return s.query(out, e)
	case event.ClassGTID:
		return append(s.releaseContext(out), e), s.begin(e)
	case event.ClassNameless:
		if e.Type() == event.TypeXAPrepare {
			return s.prepareXA(out, e)
		}
		return append(s.releaseContext(out), e), nil
	}
	return nil, fmt.Errorf("event type %d is unknown here and may name a table; upgrade tableroute, "+
		"or turn off the source's feature that writes it", e.Type())
}

func (s *Stream) releaseContext(out []event.Event) []event.Event {
	out, s.context = append(out, s.context...), nil
	return out
}

// refusal gives err a cause, if it has none, and says where the stream stopped.
func (s *Stream) refusal(err error) error {
	if _, named := errors.AsType[routing.Cause](err); !named {
		err = fmt.Errorf("%w: %w", rowevents.ErrUnroutableEvent, err)
	}
	if errors.Is(err, routing.ErrTableRouteConflict) {
		err = errors.Join(err, s.options.Journal.refuse(s.now()))
	}
	return fmt.Errorf("%w (at %s)", err, s.describePlace())
}

package binlog

import (
	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// Request is where a dump by file and position starts.
type Request struct {
	File     string
	Position uint64
	// Annotations asks MariaDB for its Annotate_rows events.
	Annotations bool
	// Mysqlbinlog is set if the client is that program.
	Mysqlbinlog bool
}

// Seek takes the request of a client that goes by file and position, and returns what to ask of the source.
// It must come before the first event. The stream then has positions of its own, in files that are named for it.
// But a request for a file of the source's keeps the source's positions if [Options.ByPosition] is set,
// and for mysqlbinlog as long as the lengths of events can be made to add up to them.
func (s *Stream) Seek(asked Request) (Request, error) {
	file, id := parseRoutedName(asked.File)
	if id == 0 && s.options.ByPosition {
		return asked, nil
	}
	s.options.ByPosition = false
	if id == 0 && asked.Mysqlbinlog {
		s.aligned = &alignedLog{annotations: asked.Annotations}
		return asked, nil
	}
	s.routed = &routedLog{journal: s.options.Journal, annotations: asked.Annotations}
	if id == 0 {
		return asked, nil
	}
	config, err := s.routed.resume(id, file, asked.Position)
	if err != nil {
		return Request{}, err
	}
	router, err := routing.New(config)
	if err != nil {
		return Request{}, s.routed.errLost("the rules of " + asked.File + " are no longer valid: " + err.Error())
	}
	s.useRules(rewrite.New(router, rewrite.Options{CacheBytes: scratchCacheBytes}))
	s.isRereading = true
	return Request{File: file, Position: s.routed.stored.source, Annotations: s.routed.annotations}, nil
}

// Rereading reports whether the stream is going over what the client has from an earlier connection.
func (s *Stream) Rereading() bool { return s.isRereading }

// Close notes how far the stream has come, so that its client resumes with little to read again.
func (s *Stream) Close() error {
	if s.routed == nil {
		return nil
	}
	return s.routed.save()
}

// emitRouted gives the events of this call their positions in the routed log.
func (s *Stream) emitRouted() (err error) {
	if s.mariaDB {
		s.events, err = s.routed.statements.split(nil, s.events)
		if err != nil {
			return err
		}
	}
	for _, e := range s.events {
		if e.Type().Class() == event.ClassHeartbeat {
			if s.routed.count < s.routed.resumeAt { // the source has no more
				return s.routed.errBeyondEnd()
			}
			if beat := s.Heartbeat(); beat != nil {
				s.output = append(s.output, beat)
			}
		} else if s.output, err = s.routed.number(s.output, e, s.format); err != nil {
			return err
		}
	}
	// The rest of a statement has to follow the rules of its beginning.
	caughtUp := s.isRereading && s.routed.count >= s.routed.resumeAt && s.holdsNothing()
	if s.format == nil || !caughtUp && s.routed.id != 0 {
		return nil
	}
	s.isRereading = false
	s.useRules(s.options.Rewriter())
	return s.followRulesInLog(*s.format)
}

// followRulesInLog starts a new routed log if the stream's rules are not those of the present one.
// sent is the format that the client has now.
func (s *Stream) followRulesInLog(sent event.Format) error {
	rotation, err := s.routed.follow(s.sessions.rewriter.Router(), sent, &s.position)
	if rotation != nil {
		// A rotation makes a replica forget the format.
		s.output = append(s.output, rotation, s.format.Repeated().Bytes())
		// A stream that reads again from here would not know the schema.
		s.transaction.schema = ""
	}
	return err
}

// checkAlignment moves mysqlbinlog to a routed log once its count has left the source's positions for good.
func (s *Stream) checkAlignment() error {
	excess := s.aligned.excess(s.position.source)
	if excess >= commitBytes && !s.aligned.warned {
		s.aligned.warned = true
		s.options.Notice("longer names have put mysqlbinlog's count ahead of the source's at " + s.describePlace() +
			"; a --stop-position from the source may stop it early, so use one that it has printed")
	}
	if excess < hopelessExcess {
		return nil
	}
	s.routed = &routedLog{journal: s.options.Journal, annotations: s.aligned.annotations, count: s.aligned.count}
	s.aligned = nil
	return s.followRulesInLog(s.format.Unchecked())
}

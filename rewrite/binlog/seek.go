package binlog

import (
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/rewrite/internal/event"
	"github.com/tableroute/tableroute/routing"
)

// Request is where a dump by file and position starts.
type Request struct {
	File     string
	Position uint64
	// Annotations asks MariaDB for its Annotate_rows events.
	Annotations bool
}

// Seek takes the request of a client that goes by file and position, and returns what to ask of the source.
// It must come before the first event. The stream then has positions of its own, in files that are named
// for it, unless [Options.ByPosition] is set and the request is for a file of the source's.
func (s *Stream) Seek(asked Request) (Request, error) {
	file, id := parseRoutedName(asked.File)
	if id == 0 && s.options.ByPosition {
		return asked, nil
	}
	s.options.ByPosition = false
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
	return Request{file, s.routed.stored.source, s.routed.annotations}, nil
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
	return s.followRulesInLog()
}

// followRulesInLog starts a new routed log if the stream's rules are not those of the present one.
func (s *Stream) followRulesInLog() error {
	output, started, err := s.routed.follow(s.output, s.sessions.rewriter.Router(), s.format, &s.position)
	if s.output = output; started {
		s.transaction.schema = "" // a stream that reads again from here would not know it
	}
	return err
}

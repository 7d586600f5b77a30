package binlog

import (
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// These are the stream's answers to its rowevents.Translator.

func (s *Stream) writeRows(source routing.Name, change routing.Event) (target routing.Name, err error) {
	if s.isRereading {
		target, _, err = s.sessions.router.Route(source)
		return target, err
	}
	err = s.options.Journal.read(s.now(), func(isPast bool) (err error) {
		session := s.sessions.pick(isPast)
		session.AssumeTemporaries(nil) // their rows are never logged
		target, _, err = session.RouteRows(source, change)
		return err
	})
	return target, err
}

func (s *Stream) skipRows(source routing.Name, change routing.Event) {
	if s.isRereading {
		return
	}
	_, _, _ = s.sessions.live.RouteRows(source, change) // only counts it, and so cannot fail
	if !s.sessions.skipped[source] {
		s.sessions.skipped[source] = true
		s.options.Notice("a filter skips rows of " + source.String() + "; later ones are only counted")
	}
}

// annotate routes SQL that is only for information. Its event gives no context,
// so the default schema is that of BEGIN or, failing that, of the first table.
func (s *Stream) annotate(sql []byte, schema string) ([]byte, bool) {
	if s.transaction.schema != "" {
		schema = s.transaction.schema
	}
	context := rewrite.Context{Schema: schema, FoldCase: s.options.FoldCase}
	routed, _, err := s.sessions.preview(statement{sql: sql, context: context})
	return routed.sql, err == nil && len(routed.sql) > 0
}

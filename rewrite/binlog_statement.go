package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/rowevents"
	"github.com/tableroute/tableroute/routing"
)

// noEvents stands in for filtered rows. Unlike other harmless statements it is allowed inside CREATE TABLE … START
// TRANSACTION.
const noEvents = "BINLOG ' '"

// routeBinlog routes the row events in a BINLOG statement.
func (s *Session) routeBinlog(st *plan.Statement) (Text, error) {
	found, sql := st.Plan.Found, st.Text()
	original := Text{sql}
	s.conn.RowsByPosition = true // mysqlbinlog begins with such a statement
	if s.conn.Rules().ChangesNothing() {
		return original, nil
	}
	start, end := st.Shape.Offset(found.Argument.Start), st.Shape.Offset(found.Argument.End)
	encoded, variables, err := s.arguments().events(sql[start:end], found.Literal)
	if err != nil {
		return nil, err
	}
	routed, changed, err := s.routeEvents(encoded)
	switch {
	case err != nil || !changed:
		return original, err
	case len(routed) == 0:
		s.step.Skipped = true
		if s.server.Offline() {
			return nil, nil
		}
		return Text{[]byte(noEvents)}, nil
	case variables == nil:
		return Text{sql[:start], []byte("'\n"), routed, []byte("'"), sql[end:]}, nil
	}
	argument, err := s.arguments().storeFragments(routed, variables)
	return Text{sql[:start], argument, sql[end:]}, err
}

// routeEvents returns the base64 text to send in place of encoded, and begins the claims of its tables.
func (s *Session) routeEvents(encoded []byte) (routed []byte, changed bool, err error) {
	var writes []*plan.Binding
	translator := rowevents.Translator{
		Router: s.conn.Router(), FoldCase: s.conn.Dialect.FoldCase,
		Write: func(source routing.Name, event routing.Event) (routing.Name, error) {
			if err := s.keeper.CheckEvent(source, event); err != nil {
				return routing.Name{}, err
			}
			return s.addWrite(&writes, source)
		},
		Skip: func(source routing.Name, _ routing.Event) { s.noteFiltered([]routing.Name{source}) },
	}
	before, after, err := translateEvents(&translator, encoded)
	if errors.Is(err, event.ErrMalformed) {
		err = fmt.Errorf("%w: %w; send BINLOG statements as mysqlbinlog prints them", rowevents.ErrUnroutableEvent, err)
	}
	if err == nil {
		err = s.owners.ClaimWrites(writes)
	}
	same := func(a, b event.Event) bool { return bytes.Equal(a.Bytes(), b.Bytes()) }
	if err != nil || slices.EqualFunc(before, after, same) {
		return nil, false, err
	}
	routed = make([]byte, 0, len(encoded))
	for _, e := range after {
		routed = e.AppendBase64(routed)
	}
	return routed, true, nil
}

// translateEvents needs no memory of the format description. An event that ends in its
// checksum gets a new one; the last bytes of any other are copied, and a server does not verify them here.
func translateEvents(translator *rowevents.Translator, encoded []byte) (before, after []event.Event, err error) {
	run, err := event.DecodeBase64(encoded)
	for err == nil && len(run) > 0 {
		var e event.Event
		e, run, err = event.Cut(run)
		if err == nil {
			before = append(before, e)
			after, err = translateEvent(translator, after, e)
		}
	}
	if err == nil {
		after, err = translator.Flush(after)
	}
	return before, after, err
}

func translateEvent(translator *rowevents.Translator, out []event.Event, e event.Event) ([]event.Event, error) {
	switch e.Type().Class() {
	case event.ClassAnnotation, event.ClassTableMap, event.ClassRows:
		return translator.Translate(out, e)
	case event.ClassFormat:
		if _, err := e.Format(); err != nil {
			return nil, err
		}
		out, err := translator.Flush(out)
		return append(out, e), err
	}
	return nil, fmt.Errorf("%w: a BINLOG statement holds an event of type %d, and only row events can be "+
		"routed there; replicate this log through tableroute relay", rowevents.ErrUnroutableEvent, e.Type())
}

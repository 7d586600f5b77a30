package debezium

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/changeevent"
)

// Run applies the events in source until it ends, an event fails, or ctx is done.
// In each case the events before that point are committed, unless the target is lost.
func Run(ctx context.Context, engine *apply.Engine, source io.Reader, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w, err := engine.Open(ctx, apply.WriterOptions{Committed: o.Counts.Committed})
	if err != nil {
		return err
	}
	s, err := NewStream(w, o)
	if err == nil {
		err = s.read(ctx, changeevent.NewReader(newInput(ctx, source, s.Flush)))
	}
	earlier := w.Close()
	if earlier != nil && (err == nil || !errors.Is(earlier, apply.ErrLost)) {
		err = earlier
	}
	if errors.Is(err, apply.ErrLost) {
		return fmt.Errorf("%w; feed the input again, since the last events may not be applied", err)
	}
	return err
}

func (s *Stream) read(ctx context.Context, reader *changeevent.Reader) error {
	var event Event
	for {
		record, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return s.Flush()
		case err != nil:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		event = NewEvent(&record.Event, apply.Position{Offset: uint64(record.Line)})
		if err := s.Apply(&event, nil); err != nil {
			return err
		}
	}
}

package debezium

import (
	"context"
	"io"
	"time"
)

// pause is how long the input may be quiet before waiting changes are committed.
const pause = 100 * time.Millisecond

// input reads ahead, so that a run can commit or stop while its source is silent.
type input struct {
	ctx     context.Context
	chunks  chan chunk
	current chunk
	// tick is called between chunks, and once in each pause.
	tick func(paused bool) error
}

type chunk struct {
	data []byte
	err  error
}

// newInput starts a goroutine that ends with ctx, once its Read has returned.
func newInput(ctx context.Context, source io.Reader, tick func(paused bool) error) *input {
	in := &input{ctx: ctx, chunks: make(chan chunk), tick: tick}
	go func() {
		// One buffer fills while the other is used.
		buffers := [2][]byte{make([]byte, 256<<10), make([]byte, 256<<10)}
		for i := 0; ; i = 1 - i {
			n, err := source.Read(buffers[i])
			select {
			case in.chunks <- chunk{buffers[i][:n], err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return in
}

func (in *input) Read(p []byte) (int, error) {
	for len(in.current.data) == 0 {
		if in.current.err != nil {
			return 0, in.current.err
		}
		in.current = in.next()
	}
	n := copy(p, in.current.data)
	in.current.data = in.current.data[n:]
	return n, nil
}

func (in *input) next() chunk {
	quiet := time.After(pause)
	for err := in.tick(false); ; {
		if err != nil {
			return chunk{err: err}
		}
		select {
		case c := <-in.chunks:
			return c
		case <-quiet:
			err = in.tick(true)
		case <-in.ctx.Done():
			err = context.Cause(in.ctx)
		}
	}
}

package debezium

import (
	"context"
	"io"
	"time"
)

// pause is how long the input may be quiet before a change that waits for the next is applied.
const pause = 500 * time.Millisecond

// input reads ahead, so that a run can fail or stop while its source is silent.
type input struct {
	ctx     context.Context
	pieces  chan piece
	current piece
	// paused is called once in each pause.
	paused func() error
}

type piece struct {
	data []byte
	err  error
}

// newInput starts a goroutine that ends with ctx, once its Read has returned.
func newInput(ctx context.Context, source io.Reader, paused func() error) *input {
	in := &input{ctx: ctx, pieces: make(chan piece), paused: paused}
	go func() {
		// One buffer fills while the other is used.
		buffers := [2][]byte{make([]byte, 256<<10), make([]byte, 256<<10)}
		for i := 0; ; i = 1 - i {
			n, err := source.Read(buffers[i])
			select {
			case in.pieces <- piece{buffers[i][:n], err}:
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

func (in *input) next() piece {
	quiet := time.After(pause)
	for err := error(nil); ; {
		if err != nil {
			return piece{err: err}
		}
		select {
		case c := <-in.pieces:
			return c
		case <-quiet:
			err = in.paused()
		case <-in.ctx.Done():
			err = context.Cause(in.ctx)
		}
	}
}

// Package logqueue keeps a slow, full or closed log from holding up those who write to it.
package logqueue

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// capacity is how many bytes may wait.
	capacity = 1 << 20
	// patience is how long Close waits for the log to take another line.
	patience = time.Second
)

// Queue passes lines on in the background, and drops those that do not fit.
type Queue struct {
	out    io.Writer
	notice func(lost uint64) []byte

	mu      sync.Mutex
	wake    sync.Cond
	waiting [][]byte
	size    int
	closed  bool

	lost, written atomic.Uint64
	done          chan struct{}
}

// New starts a queue. Once the log takes lines again after a loss, it gets the line that notice makes.
func New(out io.Writer, notice func(lost uint64) []byte) *Queue {
	q := &Queue{out: out, notice: notice, done: make(chan struct{})}
	q.wake.L = &q.mu
	go q.drain()
	return q
}

// Write queues one line. It neither blocks nor fails.
func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.size >= capacity {
		q.lost.Add(1)
		return len(line), nil
	}
	q.waiting, q.size = append(q.waiting, bytes.Clone(line)), q.size+len(line)
	q.wake.Signal()
	return len(line), nil
}

// Lost returns how many lines were dropped or could not be written.
func (q *Queue) Lost() uint64 { return q.lost.Load() }

// Close waits for the queued lines, for as long as the log keeps taking them.
func (q *Queue) Close() {
	q.mu.Lock()
	q.closed = true
	q.wake.Signal()
	q.mu.Unlock()
	for {
		before := q.written.Load()
		select {
		case <-q.done:
			return
		case <-time.After(patience):
			if q.written.Load() == before {
				return
			}
		}
	}
}

func (q *Queue) drain() {
	defer close(q.done)
	var reported uint64
	for lines := q.take(); lines != nil; lines = q.take() {
		for _, line := range lines {
			if _, err := q.out.Write(line); err != nil {
				q.lost.Add(1)
			}
			q.written.Add(1)
		}
		lost := q.Lost()
		if lost == reported {
			continue
		}
		if _, err := q.out.Write(q.notice(lost - reported)); err == nil {
			reported = lost
		}
	}
}

// take waits for lines. It returns nil once the queue is closed and empty.
func (q *Queue) take() [][]byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 && !q.closed {
		q.wake.Wait()
	}
	lines := q.waiting
	q.waiting, q.size = nil, 0
	return lines
}

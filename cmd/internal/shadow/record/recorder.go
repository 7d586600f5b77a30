package record

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/shadow/spool"
	"github.com/tableroute/tableroute/routing"
)

const (
	// batchInterval lets entries gather, so that one write serves many clients.
	batchInterval = 5 * time.Millisecond
	// keptBatchBytes is the most that is kept of the buffer between batches.
	keptBatchBytes = 1 << 20
)

// ErrFull means that [Options.Limit] was reached.
var ErrFull = errors.New("the limit is reached")

// Options say what a Recorder records, and where.
type Options struct {
	// Spool becomes the recorder's, which closes it.
	Spool *spool.Writer
	// Limit bounds the bytes in memory together with those in the spool from the offset that Consumed returns.
	Limit    int64
	Consumed func() int64 // nil means 0
	// HashRows records a Digest of each result.
	HashRows bool
	// RulesID numbers the rules that route a statement. It may be nil.
	RulesID func(*routing.Router) uint64
}

// Recorder writes the stream. Conversations never wait for it: they hand their units to its goroutine.
type Recorder struct {
	options Options
	queue   queue
	held    atomic.Int64 // the bytes in memory
	clients sync.Map     // of connection, for each open conversation
	opened  atomic.Int64 // the latest Client.Opened

	failure atomic.Pointer[error] // why it records no more; it holds nil after Close
	wake    chan struct{}
	done    chan struct{}
}

// connection names a connection among those of all servers.
type connection struct {
	server ServerID
	id     uint32
}

// Start starts a recorder.
func Start(options Options) *Recorder {
	r := &Recorder{options: options, wake: make(chan struct{}, 1), done: make(chan struct{})}
	r.queue.writers = map[*turn]struct{}{}
	start := spool.AppendFrame(nil, Entry{Kind: KindStart, At: Now()}.Append(nil))
	if r.Backlog() >= options.Limit {
		r.stop(ErrFull)
	} else if err := options.Spool.Append(start); err != nil {
		r.stop(err)
	}
	go r.run()
	return r
}

// Backlog returns the bytes that count against the limit.
func (r *Recorder) Backlog() int64 {
	// Bytes are in the spool before they leave memory, so read in this order they are never missed.
	bytes := r.held.Load()
	bytes += r.options.Spool.End()
	if r.options.Consumed != nil {
		bytes -= r.options.Consumed()
	}
	return bytes
}

// IsRecording reports whether a connection to a server is one of those that are being recorded.
func (r *Recorder) IsRecording(server ServerID, id uint32) bool {
	_, found := r.clients.Load(connection{server, id})
	return found && server != 0
}

// Mark has a [KindMark] written soon, even if there is no traffic.
func (r *Recorder) Mark() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Done is closed when the recorder has ended and closed its spool.
func (r *Recorder) Done() <-chan struct{} { return r.done }

// Err returns why the recorder has ended by itself, or nil.
func (r *Recorder) Err() error {
	if failure := r.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Close writes what has been handed over. Transactions that are still open are left out.
func (r *Recorder) Close() {
	r.stop(nil)
	<-r.done
}

func (r *Recorder) stop(why error) {
	r.failure.CompareAndSwap(nil, &why)
	r.Mark()
}

func (r *Recorder) stopped() bool { return r.failure.Load() != nil }

// reserve counts bytes that are now in memory, and stops the recorder if there is no room for them.
func (r *Recorder) reserve(bytes int) {
	r.held.Add(int64(bytes))
	if r.Backlog() > r.options.Limit {
		r.stop(ErrFull)
	}
}

func (r *Recorder) release(bytes int) { r.held.Add(-int64(bytes)) }

// newOpened returns the present, or a little later if another client has that.
func (r *Recorder) newOpened() Time {
	for {
		last := r.opened.Load()
		if next := max(int64(Now()), last+1); r.opened.CompareAndSwap(last, next) {
			return Time(next)
		}
	}
}

func (r *Recorder) run() {
	defer close(r.done)
	var err error
	var batch []byte
	for last := false; !last && err == nil; {
		<-r.wake
		last = r.stopped()
		batch, err = r.writeBatch(batch[:0], last)
		if cap(batch) > keptBatchBytes {
			batch = nil
		}
		time.Sleep(batchInterval)
	}
	r.queue.discard()
	err = errors.Join(err, r.options.Spool.Close())
	if err != nil {
		err = fmt.Errorf("cannot write: %w", err)
		r.failure.Store(&err)
	}
}

func (r *Recorder) writeBatch(batch []byte, last bool) ([]byte, error) {
	turns, horizon := r.queue.take()
	var head []byte
	reserved := 0
	for _, t := range turns {
		if t.unit == nil {
			continue
		}
		head = Entry{At: t.placed, Unit: t.unit}.Append(head[:0])
		if len(head)+len(t.requests) > spool.MaxRecord {
			return nil, errors.New("a transaction is larger than 2 GiB")
		}
		batch = spool.AppendFrame(batch, head, t.requests)
		reserved += unitOverhead + len(t.requests)
	}
	batch = spool.AppendFrame(batch, Entry{Kind: KindMark, At: horizon}.Append(head[:0]))
	if last {
		end := Entry{Kind: KindEnd, At: Now()}
		if r.Err() != nil {
			end.Kind = KindFull
		}
		batch = spool.AppendFrame(batch, end.Append(head[:0]))
	}
	err := r.options.Spool.Append(batch)
	r.release(reserved)
	return batch, err
}

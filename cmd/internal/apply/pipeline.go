package apply

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// batchSize is the memory at which a batch is full. At twice that, even an open transaction is sent on.
	batchSize = 3 << 20
	// loaderBatchSize is smaller: a copy's rows gain nothing from being grouped, and so they stay in the cache.
	loaderBatchSize = 256 << 10
	// linger is how long an ended transaction waits for others to share its commit.
	linger = 15 * time.Millisecond
)

// pipeline fills one batch while the committer writes the other. Batches are thus small while the target
// keeps up, and grow when it does not.
type pipeline struct {
	committer *committer
	batchSize int
	batches   atomic.Uint64 // how many were handed over

	mu          sync.Mutex
	idle        sync.Cond
	open, spare *batch // spare is nil while the committer has it
	timer       *time.Timer
	due         bool // the open batch has lingered
	streaming   bool // the target has a part of the open source transaction
	err         error
}

func newPipeline(c *committer) *pipeline {
	p := &pipeline{committer: c, batchSize: batchSize, open: &batch{}, spare: &batch{}}
	p.idle.L = &p.mu
	return p
}

func (p *pipeline) add(c *Change) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return p.err
	}
	p.open.unfinished = true
	if err := p.open.add(c); err != nil {
		return placed(c.At, err)
	}
	if p.open.size() >= 2*p.batchSize {
		return p.handOver()
	}
	return nil
}

func (p *pipeline) addSQL(sql string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open.unfinished = true
	p.open.addSQL(sql)
	return p.err
}

func (p *pipeline) end(at Position, committed time.Time, checkpoints []Checkpoint) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return p.err
	}
	b := p.open
	b.checkpoints = append(b.checkpoints, checkpoints...)
	b.ends = append(b.ends, end{len(b.rows), len(b.checkpoints), at, committed})
	b.unfinished, p.streaming = false, false
	if len(b.ends) == 1 {
		p.committer.meter.waiting(committed)
		p.startTimer()
	}
	if b.size() >= p.batchSize {
		return p.handOver()
	}
	p.startIfDue()
	return nil
}

func (p *pipeline) startTimer() {
	if p.committer.target.dryRun != nil {
		return // What it prints should not depend on timing.
	}
	if p.timer != nil {
		p.timer.Reset(linger)
		return
	}
	p.timer = time.AfterFunc(linger, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.due = len(p.open.ends) > 0
		p.startIfDue()
	})
}

func (p *pipeline) startIfDue() {
	if p.due && p.spare != nil && p.err == nil && !p.open.unfinished {
		p.start()
	}
}

// handOver waits until the committer is free, and gives it the open batch.
func (p *pipeline) handOver() error {
	p.due = false // so that nothing else takes the batch meanwhile, as a rule
	before := p.batches.Load()
	if err := p.wait(); err != nil {
		return err
	}
	if p.batches.Load() == before {
		p.start()
	}
	return nil
}

func (p *pipeline) wait() error {
	for p.spare == nil {
		p.idle.Wait()
	}
	return p.err
}

func (p *pipeline) start() {
	b := p.open
	p.open, p.spare, p.due = p.spare, nil, false
	p.open.unfinished, p.streaming = b.unfinished, b.unfinished
	p.batches.Add(1)
	go func() {
		err := p.committer.write(b)
		b.reset()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.spare, p.err = b, err
		if err == nil {
			p.committer.meter.waitingSince(p.open.ends)
		}
		p.startIfDue()
		p.idle.Broadcast()
	}()
}

func (p *pipeline) flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open.ends) > 0 || len(p.open.rows) > 0 {
		return p.drain()
	}
	return p.wait()
}

func (p *pipeline) drain() error {
	if err := p.handOver(); err != nil {
		return err
	}
	return p.wait()
}

// settle is flush for a caller that is about to commit by other means.
func (p *pipeline) settle() error {
	if err := p.flush(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.unfinished {
		return errOpenTransaction
	}
	return nil
}

// begin returns once the target has all changes so far, and is in the open source transaction.
func (p *pipeline) begin() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open.unfinished = true
	return p.drain()
}

func (p *pipeline) rollback() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.open
	b.rows, b.unfinished = b.rows[:b.ended()], false
	if !p.streaming {
		p.startIfDue()
		return nil
	}
	p.streaming = false
	if err := p.wait(); err != nil {
		return err
	}
	p.err = p.committer.abandon()
	return p.err
}

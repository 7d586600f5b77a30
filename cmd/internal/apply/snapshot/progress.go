package snapshot

import "sync/atomic"

// Progress counts the rows of a copy. It is safe for concurrent use.
type Progress struct {
	total, copied, kept atomic.Int64
}

func (p *Progress) start(total int64) {
	p.total.Store(total)
	p.copied.Store(0)
	p.kept.Store(0)
}

func (p *Progress) keep(rows int64) { p.kept.Add(rows) }

// Rows returns how many rows this round has written, how many it has kept from earlier ones, and about how many
// the source has.
func (p *Progress) Rows() (copied, kept, total int64) {
	copied, kept = p.copied.Load(), p.kept.Load()
	return copied, kept, max(p.total.Load(), copied+kept)
}

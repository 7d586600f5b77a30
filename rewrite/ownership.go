package rewrite

import (
	"errors"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// cleared reports whether a cached plan can run without a word with the ledger
// or the target. While the ledger stands still that is one comparison.
func (s *Session) cleared(p *plan) bool {
	if s.rewriter.guard != nil {
		return false
	}
	if len(p.routes.bindings) == 0 {
		return true
	}
	epoch, current := s.rewriter.ledger.TryEpoch()
	if !current {
		return false
	}
	shareable := len(s.temporary.sources) == 0
	if shareable && p.clearedAt.Load() == epoch {
		return true
	}
	for _, b := range p.routes.bindings {
		owned, err := s.owns(b)
		if err != nil || !owned && (b.claims() && !s.temporary.lists(b) || b.guarded && !s.isBuiltIn(b)) {
			return false
		}
		shareable = shareable && (owned || !b.guarded)
	}
	if shareable {
		p.clearedAt.Store(epoch)
	}
	return true
}

// claims reports whether the statement makes an object its source's, if nobody owns it.
func (b *binding) claims() bool {
	return b.Role == find.Write && b.Kind == routing.KindTable && !b.Deferred
}

// untracked reports whether the ledger has nothing to do with an object.
func (s *Session) untracked(b *binding) bool {
	return b.IsSchema() || s.router().IsExempt(b.target.Schema)
}

// owns reports whether an object's source holds its target, and fails if another source does.
func (s *Session) owns(b *binding) (bool, error) {
	if s.untracked(b) {
		return true, nil
	}
	if err := s.temporary.check(b); err != nil {
		return false, err
	}
	return s.rewriter.ledger.Check(b.Kind, b.Name, b.target)
}

// reserve works out what a statement changes in the ledger and begins that
// change, which Step.Done ends. A claim that stands in the way is put to the
// target, since a crash or a direct DROP may have left it behind.
func (s *Session) reserve(workOut func() (*change, error)) error {
	ledger := s.rewriter.ledger
	if _, err := ledger.Epoch(); err != nil {
		return err
	}
	for {
		c, err := workOut()
		if err == nil && c.isEmpty() {
			s.step.onSuccess = append(s.step.onSuccess, c.after...)
			return nil
		}
		conflict, isConflict := errors.AsType[*routing.ConflictError](err)
		if err != nil && !isConflict {
			return err
		}
		if _, executed, err := s.gtid(); executed || err != nil {
			return err
		}
		if err == nil {
			c.Exists = s.mayExist
			if s.step.pending, err = ledger.Begin(c.net(s.dialect.FoldCase)); err == nil {
				s.step.onSuccess = append(s.step.onSuccess, c.after...)
				return nil
			}
			if conflict, isConflict = errors.AsType[*routing.ConflictError](err); !isConflict {
				return err
			}
		}
		if changed, failure := ledger.Resolve(conflict.Holder, s.mayExist); failure != nil {
			return failure
		} else if !changed {
			return err
		}
	}
}

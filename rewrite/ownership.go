package rewrite

import (
	"errors"
	"fmt"
	"strings"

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
	epoch, err := s.rewriter.ledger.Epoch()
	if err != nil {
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
			if s.step.pending, err = ledger.Begin(c.net()); err == nil {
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

// guard refuses an unowned program that exists where production keeps its own.
func (s *Session) guard(found *find.Statement, b *binding) error {
	stranger := b.Role != find.Create && b.Role != find.RenameTo || b.Conditional || found.Replace
	switch {
	case b.Role == find.Mention:
		if err := s.listFunctions(b.target.Schema); err != nil {
			return err
		}
		stranger = !s.isBuiltIn(b)
	case s.target != nil:
		existing, err := s.list(b.Kind, b.target)
		if err != nil {
			return err
		}
		stranger = len(existing) > 0
	}
	if stranger {
		return errStranger(b.Kind, b.Name)
	}
	return nil
}

func errStranger(kind routing.Kind, name routing.Name) error {
	return fmt.Errorf("%w: %s %s was not created through tableroute, and may work on the original tables beside "+
		"the renamed ones; use it directly on the target, or create it through tableroute under another name",
		ErrNotOwned, kind, name)
}

// listFunctions notes the stored functions of a guarded schema, to tell a bare
// call of one from a built-in function's. It asks once, when the schema is
// selected, because a look-up before every SELECT ROW_COUNT() would change its answer.
func (s *Session) listFunctions(schema string) error {
	if s.target == nil || s.functions[routing.Name{Schema: schema}] {
		return nil
	}
	functions, err := s.list(routing.KindFunction, routing.Name{Schema: schema})
	if err != nil {
		return err
	}
	if s.functions == nil {
		s.functions = map[routing.Name]bool{}
	}
	s.functions[routing.Name{Schema: schema}] = true
	for _, f := range functions {
		s.functions[routing.Name{Schema: schema, Table: strings.ToLower(f.name.Table)}] = true
	}
	return nil
}

// primeFunctions lists the functions of the default schema, if it is guarded.
func (s *Session) primeFunctions() error {
	s.functions = nil
	if route, err := s.router().Schema(s.schema); err != nil || !route.InPlace || !s.serverKnown {
		return err
	}
	return s.listFunctions(s.realSchema)
}

// isBuiltIn reports whether a bare call in a guarded schema is known to name no stored function.
func (s *Session) isBuiltIn(b *binding) bool {
	isListed := s.target == nil || s.functions[routing.Name{Schema: b.target.Schema}]
	return b.Role == find.Mention && isListed &&
		!s.functions[routing.Name{Schema: b.target.Schema, Table: strings.ToLower(b.target.Table)}]
}

package shadow

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/tap"
)

// takeTurn places the open transaction in the queue before the target hears of what may commit it. Whoever
// waits for its locks can only commit later, so that order is exact, which the order of the answers is not.
func (c *conversation) takeTurn() {
	if r := c.current; r != nil && c.inTransaction && r.statement.Has(profile.Ends|profile.MayCommit) && c.reserve(unitOverhead) {
		c.turn = &unit{}
		c.queue.place(c.turn)
	}
}

func isInTransaction(result tap.Result) bool { return result.Status&mysql.SERVER_STATUS_IN_TRANS != 0 }

// sequence holds an answered request back with its transaction, or queues them. keep says whether it is mirrored.
func (c *conversation) sequence(r *request, keep bool, result tap.Result) {
	stillOpen, succeeded := isInTransaction(result), result.Error == nil
	ends := r.statement != nil && r.statement.Has(profile.Ends)
	if c.turn != nil && !ends {
		c.commitImplicitly(r, result)
	}
	wasOpen := c.inTransaction
	if c.inTransaction = stillOpen; keep {
		c.held = append(c.held, r)
	}
	switch {
	case stillOpen && ends && succeeded: // AND CHAIN
		c.flush(closing{ending: leaveOpen})
	case stillOpen:
		c.giveUpTurn()
	case succeeded:
		c.flush(closing{ending: commit, selfCommitted: !wasOpen})
	default:
		c.flush(closing{ending: rollBack, aborted: wasOpen, selfCommitted: !wasOpen})
	}
}

// commitImplicitly queues the open transaction if the target committed it before running r.
func (c *conversation) commitImplicitly(r *request, result tap.Result) {
	reopened := result.Error == nil && isAny(r.statement.Verb, "BEGIN START LOCK")
	// An interruption in the commit itself rolls back; a later one finds the commit done.
	failedCommit := slices.Contains([]uint16{mysql.ER_ERROR_DURING_COMMIT, errRolledBackInCommit}, r.outcome.Error) ||
		r.statement.Verb == "" && result.Error != nil && slices.Contains(interruptions, result.Error.Code) // it may not have been DDL
	if !failedCommit && (!isInTransaction(result) || reopened) {
		c.inTransaction = false
		c.flush(closing{ending: commit})
	}
}

// follow takes note of an answer to something that is not recorded.
func (c *conversation) follow(result tap.Result) {
	wasOpen := c.inTransaction
	if c.inTransaction = isInTransaction(result); wasOpen && !c.inTransaction {
		if result.Error == nil || result.Refused && !slices.Contains(interruptions, result.Error.Code) {
			c.flush(closing{ending: commit})
		} else {
			c.flush(closing{ending: rollBack, aborted: true})
		}
	}
}

// mayHaveCommitted reports whether a statement whose answer was lost may have left changes on the target.
func (c *conversation) mayHaveCommitted(s *profile.Statement) bool {
	if c.inTransaction {
		return c.turn != nil && s.Verb != "ROLLBACK" || isAny(s.Verb, "CALL BLOCK")
	}
	return mayWrite(s)
}

// flush queues what is held, in the turn that was taken for it or else last.
func (c *conversation) flush(how closing) {
	u, held := c.turn, c.held
	c.turn, c.held = nil, nil
	if u == nil {
		if len(held) == 0 && !how.hangUp || !c.reserve(unitOverhead) {
			return
		}
		u = &unit{}
		c.queue.place(u)
	}
	u.client, u.requests, u.closing = c.client, held, how
	c.queue.publish(u)
}

// giveUpTurn lets the replay pass a transaction that has not ended after all.
func (c *conversation) giveUpTurn() {
	if c.turn != nil {
		c.queue.publish(c.turn)
		c.turn = nil
	}
}

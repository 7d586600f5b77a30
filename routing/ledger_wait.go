package routing

import "time"

const (
	// transactionPatience is for a client that holds locks. What it waits for may be waiting for those,
	// and the target cannot see that deadlock.
	transactionPatience = 2 * time.Second

	firstPause, longestPause = time.Millisecond, 50 * time.Millisecond
)

// wait paces the attempts of one statement. It ends at a deadline, when the client leaves, or when the ledger closes.
type wait struct {
	ledger     *Ledger
	connection *Connection // may be nil
	deadline   time.Time
	interval   time.Duration
}

func newWait(l *Ledger, c *Connection, limit time.Duration) *wait {
	return &wait{ledger: l, connection: c, deadline: time.Now().Add(limit), interval: firstPause}
}

// waitForStatements returns the wait for other clients' statements.
func waitForStatements(l *Ledger, c *Connection) *wait {
	if c != nil && c.target.InTransaction() {
		return newWait(l, c, transactionPatience)
	}
	return newWait(l, c, patience)
}

func (w *wait) isOver() bool {
	return !time.Now().Before(w.deadline) || w.ledger.isClosed() ||
		w.connection != nil && w.connection.target.ClientLeft()
}

// pause sleeps, a little longer each time, and reports whether to try again.
func (w *wait) pause() bool { return w.pauseUntil(nil) }

// pauseUntil is a pause that a signal cuts short.
func (w *wait) pauseUntil(signal <-chan struct{}) bool {
	if w.isOver() {
		return false
	}
	select {
	case <-signal:
	case <-w.ledger.closed:
	case <-time.After(w.interval):
		w.interval = min(2*w.interval, longestPause)
	}
	return true
}

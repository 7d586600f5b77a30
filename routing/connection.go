package routing

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"
	"weak"
)

// Target is what the ledger can learn through one client's connection to the target.
// A method fails only if that connection is lost.
type Target interface {
	// KnownID returns the target's number for the connection, or 0 if that takes a look-up.
	KnownID() uint64
	// ConnectionID returns that number, or 0 if the target has none.
	ConnectionID() (uint64, error)
	// Exists is as in [Ledger.Resolve].
	Exists(Entry) (bool, error)
	// Activity tells what another connection is doing.
	Activity(connection uint64) (Activity, error)
	// Running returns the other connections whose present statement has run for at least age, as near as
	// the target can tell, and names one of the tables. With no tables, any statement counts.
	Running(tables []Name, age time.Duration) ([]uint64, error)
	// Fingerprint returns a text that follows a table's definition but not its name, or "" if there is none to be had.
	Fingerprint(table Name) (string, error)
	// InTransaction reports whether the connection may hold locks that others wait for.
	InTransaction() bool
	// ClientLeft reports whether nobody awaits the statement's answer any more.
	ClientLeft() bool
}

// Activity is the state of a connection to the target.
type Activity uint8

// The states of a connection.
const (
	Busy   Activity = iota // it runs a statement, or the account cannot tell
	Idle                   // it waits for a statement
	Closed                 // the target has no such connection
)

// Use is an object that a statement names.
type Use struct {
	Kind           Kind
	Source, Target Name
}

// Statement is a routed statement. What it uses must never change.
type Statement interface{ Uses() iter.Seq[Use] }

// Connection is the ledger's record of what one client has in flight. A name passes to another source only
// once no statement that was routed to it can still run, and this is how the ledger knows.
// Its methods are for the client's goroutine, and take no lock that other clients' statements take.
// On a nil Connection they do nothing.
type Connection struct {
	target Target
	id     uint64    // 0 until it is known
	ledger *contents // that it is registered with
	lock   *Pending  // see Ledger.LockSchema
	// clearSince is a time from before which it has seen that no statement is left at the target.
	clearSince time.Time

	mu         sync.Mutex
	statements []announced
	waiting    bool // it will check its statements again before it sends them
}

// announced is a statement, with the ledger that knows its origin.
type announced struct {
	Statement
	ledger *Ledger
}

// NewConnection returns the record for a client.
func NewConnection(target Target) *Connection { return &Connection{target: target} }

// Announce records that a statement may be sent. It must come before the statement's owners are checked:
// a change of owner then either shows in that check, or waits for the statement.
func (c *Connection) Announce(ledger *Ledger, statement Statement) {
	if c == nil {
		return
	}
	if c.ledger != ledger.contents {
		c.ledger = ledger.contents
		ledger.connections.add(c)
	}
	c.mu.Lock()
	c.statements = append(c.statements, announced{statement, ledger})
	c.mu.Unlock()
}

// Retract takes back the last announcement.
func (c *Connection) Retract() {
	if c == nil {
		return
	}
	c.mu.Lock()
	c.statements = slices.Delete(c.statements, len(c.statements)-1, len(c.statements))
	c.mu.Unlock()
}

// Finish records that the announced statements have ended or will not be sent, and unlocks any schema.
func (c *Connection) Finish() {
	if c == nil {
		return
	}
	if c.lock != nil {
		_ = c.lock.Rollback() // The ledger keeps trying.
		c.lock = nil
	}
	if len(c.statements) == 0 {
		return
	}
	const kept = 64
	c.mu.Lock()
	clear(c.statements)
	if c.statements = c.statements[:0]; cap(c.statements) > kept {
		c.statements = nil
	}
	c.mu.Unlock()
}

// Abandon is Finish for statements whose answer will never come, and which the target may yet run.
func (c *Connection) Abandon() {
	if c == nil {
		return
	}
	if id := cmp.Or(c.id, c.target.KnownID()); id != 0 && len(c.statements) > 0 {
		c.ledger.connections.addLost(&lostConnection{id, time.Now(), slices.Clone(c.statements)})
	}
	c.Finish()
}

// ownID does not trust the last answer, as a caller may have opened its connection again.
func (c *Connection) ownID() (id uint64, err error) {
	if c.id = c.target.KnownID(); c.id == 0 {
		c.id, err = c.target.ConnectionID()
	}
	return c.id, err
}

func (c *Connection) setWaiting(waiting bool) {
	if c != nil {
		c.mu.Lock()
		c.waiting = waiting
		c.mu.Unlock()
	}
}

func (c *Connection) rivalUse(claims map[object]*Entry) (Name, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting {
		return Name{}, false
	}
	return rivalUse(c.statements, claims)
}

// rivalUse returns a target that a statement names as one source's, and that is claimed for another.
func rivalUse(statements []announced, claims map[object]*Entry) (Name, bool) {
	for _, statement := range statements {
		for use := range statement.Uses() {
			claim := claims[objectOf(use.Kind, use.Target)]
			if claim != nil && !claim.tolerates(statement.ledger.wanted(use.Kind, use.Source, use.Target)) {
				return use.Target, true
			}
		}
	}
	return Name{}, false
}

// lostConnection is a connection that broke with statements in flight.
type lostConnection struct {
	id         uint64
	when       time.Time
	statements []announced
}

// lostKept bounds the memory for lost connections. Older ones can still be found in the target's process list.
const lostKept = 1024

// registry holds the connections of one process. They need not be closed: the unreachable ones drop out.
type registry struct {
	mu   sync.Mutex
	live []weak.Pointer[Connection]
	lost []*lostConnection
}

func (r *registry) add(c *Connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.live) == cap(r.live) {
		r.live = slices.DeleteFunc(r.live, func(p weak.Pointer[Connection]) bool { return p.Value() == nil })
		r.live = slices.Grow(r.live, len(r.live))
	}
	r.live = append(r.live, weak.Make(c))
}

func (r *registry) addLost(lost *lostConnection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lost = append(r.lost[max(0, len(r.lost)+1-lostKept):], lost)
}

func (r *registry) forget(lost *lostConnection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lost = slices.DeleteFunc(r.lost, func(other *lostConnection) bool { return other == lost })
}

// rivalUse looks through the statements of all live connections but one.
func (r *registry) rivalUse(claims map[object]*Entry, except *Connection) (Name, bool) {
	r.mu.Lock()
	live := slices.Clone(r.live)
	r.mu.Unlock()
	for _, pointer := range live {
		if c := pointer.Value(); c != nil && c != except {
			if name, found := c.rivalUse(claims); found {
				return name, true
			}
		}
	}
	return Name{}, false
}

// lostRivals returns the lost connections whose statements name a claimed target as another source's.
func (r *registry) lostRivals(claims map[object]*Entry) []*lostConnection {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.lost), func(lost *lostConnection) bool {
		_, found := rivalUse(lost.statements, claims)
		return !found
	})
}

// Package profile describes statements for those who follow them without reading SQL, such as the shadow.
package profile

import "github.com/tableroute/tableroute/routing"

// Statement is what holds for every statement of one shape. It is shared, and never changes.
type Statement struct {
	// Verb is the keyword that says what it does, in upper case. It is empty for a comment and for what cannot be read.
	Verb string
	// Shape is the start of its text, with ? for each value and without comments or hints.
	Shape  string
	Traits Trait
	// Writes are the source tables that it changes at once.
	Writes []routing.Name
	// Uses are the tables and routines that it names outside a program's body, each once and without a Target.
	Uses []Use
	// Columns are those that an INSERT fills, in lower case, or nil if it lists none.
	Columns []string
}

// Has reports whether the statement has any of the traits.
func (s *Statement) Has(traits Trait) bool { return s.Traits&traits != 0 }

// Trait is a set of facts about a statement.
type Trait uint32

// The traits. Captures store their numbers, so new ones go last.
// All but the first three may also come from the body of a program that is being defined.
const (
	Defines    Trait = 1 << iota // DDL on a schema or on something in one
	Ends                         // COMMIT, ROLLBACK and their XA forms
	MayCommit                    // it may commit an open transaction before it runs
	ServerWide                   // it acts on the server, its accounts or its files, or cannot be read
	Opaque                       // it acts on tables that its text does not show
	UserLocks                    // GET_LOCK and its kin
	Waits                        // for time to pass, or for replication
	LooksBack                    // at the statement before it, as ROW_COUNT() does
	Variables                    // it names a variable
	LocksRows                    // it reads FOR UPDATE
	SetsGTID
	SetsClock
	ReadsClock // as NOW() does
	Chance     // it uses a value that no other run would get, such as RAND() or CONNECTION_ID()
	Sorts      // it has ORDER BY
	Limits     // it has LIMIT or the like
	Picks      // it may depend on the order in which rows are found, as GROUP_CONCAT does
)

// Piece is one statement of a request.
type Piece struct {
	*Statement
	// Text aliases the client's packet. It is nil for a prepared statement.
	Text []byte
}

// Use is one object that a statement names. A name without a table is a schema.
type Use struct {
	Kind           routing.Kind
	Source, Target routing.Name
	Access         Access
	// Deferred is set in the body of a program, which does not run yet.
	Deferred bool
}

// Access is what a statement does to an object.
type Access uint8

// The kinds of access.
const (
	Read    Access = iota // or call
	Mention               // a bare call, which may be of a built-in function
	Write                 // change, lock, create, rename or drop
)

// Guard is asked before each statement is sent. An error refuses it.
type Guard func(*Statement, []Use) error

// Package tap is how a recorder watches conversations between clients and the target.
package tap

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

// Opener is called after each successful login or change of user, and after a reload for a connection whose
// Tap is missing or stale. It may return nil.
type Opener func(Connection) Tap

// Connection is how a client logged in.
type Connection struct {
	ID           uint32 // the target's, as KILL takes it
	Schema       string // the source name, in the client's character set
	Collation    uint16
	Capabilities wire.Capabilities // they say how the payloads are laid out
	// Ask runs a statement on the client's connection to the target. The Opener may call it,
	// and so may Tap.Statements if the text that it is given holds an @.
	Ask func(sql string) ([][]string, error)

	// Late is set if the client has already sent commands, and Prepared holds what it has prepared.
	Late     bool
	Prepared []Prepared
}

// Prepared is a statement that a client prepared before its Tap was opened.
type Prepared struct {
	ID         uint32
	Parameters int
	Text       []byte
	Types      []byte // of the last execution's parameters, still encoded
}

// Tap sees one conversation. It is called on that conversation's goroutine, so it must not block,
// and it must copy what it keeps. Each command is Begin, the events of its reply, and End.
type Tap interface {
	// Begin has the command as the client sent it, before the target sees any of it.
	// A prepared statement is always named by the id in its Result.
	Begin(command []byte)
	// Statements has those of the command that go to the target next, and the rules that routed them.
	Statements(pieces []profile.Piece, rules *routing.Router)
	// Upload has each packet of a LOAD DATA LOCAL file, and then an empty one.
	Upload(data []byte)
	// WantsRows starts the rows of a result, whose columns have the given types.
	// It says whether Row should be called, which makes relaying them slower.
	WantsRows(types []byte) bool
	// Row has a row as the client gets it.
	Row(payload []byte)
	// Result ends each result of the reply.
	Result(Result)
	// End comes before the client can see the last of the reply.
	End()
	// Close ends the conversation. If it comes in place of End, the command's outcome is unknown.
	Close()
	// Stale reports whether the Opener would now return another kind of Tap.
	Stale() bool
}

// Result is how one statement ended.
type Result struct {
	Error                  *mysql.MyError // nil on success
	Refused                bool           // the error is the proxy's own: the target did not run the statement
	AffectedRows, InsertID uint64
	Warnings               uint16
	Status                 uint16         // the target's, also after an error
	Prepared               wire.PrepareOK // for COM_STMT_PREPARE
}

// Package record turns the conversations that a proxy carries into a stream of plain values.
//
// A conversation holds a transaction back until it ends, and then gives it to the [Recorder] in the place of its
// commit. So the stream has whole transactions in the target's order, each with the target's outcomes and times.
// Nothing in it depends on the process that wrote it.
package record

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
)

// Time is in Unix nanoseconds. Within one run it never goes back.
type Time int64

var processStart = time.Now()

// Now returns the present.
func Now() Time { return Time(processStart.UnixNano()) + Time(time.Since(processStart)) }

// Wall returns the time as package time has it.
func (t Time) Wall() time.Time { return time.Unix(0, int64(t)) }

// Kind says what an entry is.
type Kind uint8

// The kinds of entry.
const (
	KindUnit  Kind = iota // see [Unit]
	KindMark              // every write that others could see by Entry.At has come before
	KindStart             // a recorder started, so no earlier client is left
	KindEnd               // it ended, and had recorded everything until then
	KindFull              // it ended for lack of room, while the traffic went on
)

// Entry is one record of the stream.
type Entry struct {
	Kind Kind
	At   Time  // for a unit, when it took its place
	Unit *Unit // nil for other kinds
}

// ServerID tells servers apart, whatever their addresses. It is 0 if the server would not say.
type ServerID uint64

// ServerIDOf takes the answer to sqlconn.IdentityQuery.
func ServerIDOf(identity string) ServerID {
	if identity == "" {
		return 0
	}
	return ServerID(xxhash.Sum64String(identity))
}

// Client is one login.
type Client struct {
	// Opened is when it logged in. No two clients of a stream have the same.
	Opened       Time
	Server       ServerID
	ID           uint32 // the target's number for the connection
	Collation    uint16
	Capabilities wire.Capabilities
}

// Ending is what must be done if a replay still has a transaction open after a unit.
type Ending uint8

// The endings.
const (
	LeaveOpen Ending = iota
	Commit
	RollBack
)

// Closing is how a unit ended on the target.
type Closing struct {
	Ending Ending
	// Aborted is set if it was rolled back at a time that is not known, so its outcomes cannot be compared.
	Aborted bool
	// SelfCommitted is set if it was committed at some time between its request and the answer.
	SelfCommitted bool
	HangUp        bool
}

// Unit is a whole transaction, or one request outside any.
type Unit struct {
	Client Client
	// Rules is the number that [Options.RulesID] gave the rules in force.
	Rules uint64
	// Began and Ended enclose all that it did on the target. It wrote nothing before Wrote, which may be 0.
	Began, Wrote, Ended Time
	Closing
	Requests []Request
}

// Request is one statement or other command, and how the target answered it.
type Request struct {
	Statement *profile.Statement // nil for a command that runs no statement
	// Skipped is why it is left out, if it is. Then nothing else is set.
	Skipped  Skip
	Command  []byte   // complete in itself, and without query attributes
	LongData [][]byte // the commands that precede an execution
	Upload   [][]byte // the file of a LOAD DATA LOCAL
	// Prepared is the answer to a COM_STMT_PREPARE.
	Prepared wire.PrepareOK

	Flags   Flags
	Sent    Time
	Outcome Outcome
}

// Answered returns when the target's answer was complete.
func (r *Request) Answered() Time { return r.Sent + Time(r.Outcome.Elapsed) }

// Flags is a set of facts about a request.
type Flags uint8

// The flags.
const (
	Unanswered         Flags = 1 << iota // the target's answer was lost, and it may have committed
	Own                                  // the recorder made it, to hand on some state
	UsesUnsureVariable                   // it reads a user variable whose value a replay may not have
	NoBackslashEscapes                   // the SQL mode of that name was on
)

// Has reports whether any of the flags is set.
func (f Flags) Has(flags Flags) bool { return f&flags != 0 }

// Outcome is how a request ended on a server.
type Outcome struct {
	Error, Warnings        uint16
	AffectedRows, InsertID uint64
	Elapsed                time.Duration
	// Digest describes the rows, if HasDigest.
	HasDigest bool
	Digest    Digest
}

package apply

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// The reasons for which a writer stops.
const (
	// ErrValue is a field that has no column, or a value that does not fit its column.
	ErrValue routing.Cause = "ErrValueDoesNotFit"
	// ErrRow is a row change that the target refuses, or whose row or table it lacks.
	ErrRow routing.Cause = "ErrRowNotApplied"
	// ErrDDL is a schema change that fails.
	ErrDDL routing.Cause = "ErrSchemaChangeNotApplied"
	// ErrStatus is a status table that cannot be used.
	ErrStatus routing.Cause = "ErrApplyStatus"
	// ErrBusy is an origin or a table that another process is writing.
	ErrBusy routing.Cause = "ErrApplyBusy"
	// ErrMerge is a table that cannot share its target with the others that are merged into it.
	ErrMerge routing.Cause = "ErrCannotMerge"
)

// ErrLost means that the writer cannot go on, but that a new one can, from the checkpoints on the target.
var ErrLost = errors.New("the connection to the target is lost")

// These come besides ErrRow and ErrValue from a plan for which a schema change may still be on its way.
var (
	ErrNoTable  = errors.New("the target has no table")
	ErrNoColumn = errors.New("has no such column")
)

var (
	errNoRow = errors.New("no row matches the event's before image; " +
		"the table differs from the source, so take a new snapshot of it")
	errOpenTransaction = errors.New("the source has not ended its transaction")
)

// PositionError is a failure, and the place in the source that led to it.
type PositionError struct {
	At  Position
	Err error
}

func (e *PositionError) Error() string { return fmt.Sprintf("%s: %v", e.At, e.Err) }
func (e *PositionError) Unwrap() error { return e.Err }

// placed leaves alone an error that has a position already.
func placed(at Position, err error) error {
	_, hasPosition := errors.AsType[*PositionError](err)
	if err == nil || hasPosition || at == (Position{}) {
		return err
	}
	return &PositionError{at, err}
}

// markLost tells the loss of the target from that of a source, which uses the same client.
func markLost(err error) error {
	if errors.Is(err, sqlconn.ErrLost) {
		return fmt.Errorf("%w: %s", ErrLost, err.Error())
	}
	return err
}

// explainDirectory adds the cause and the fix to an error that no statement can mend.
func explainDirectory(err error) error {
	if !mysqlerr.IsStrayDirectory(err) {
		return err
	}
	return fmt.Errorf("%w (a crash of the target during CREATE or DROP DATABASE can leave this: on the target's host, "+
		"move the schema's directory out of the data directory, or make an empty one if it is missing, "+
		"and then start again)", err)
}

var quotedValue = regexp.MustCompile(`(?s)(value:? |entry |near )'.*?'( for (?:key|column|function) | at line |$)`)

// withoutValues keeps row data out of the server's messages, which end up in logs.
func withoutValues(err error) error {
	refusal, ok := errors.AsType[*mysql.MyError](err)
	if !ok || mysqlerr.IsStrayDirectory(err) {
		return err
	}
	message := quotedValue.ReplaceAllString(refusal.Message, "$1'...'$2")
	return &mysql.MyError{Code: refusal.Code, State: refusal.State, Message: message}
}

// unrecordedError is a statement that ran, although what had to follow it failed.
type unrecordedError struct{ error }

func (e *unrecordedError) Unwrap() error { return e.error }

// mayHaveRun reports whether a statement that ended with this error may have had its effect.
func mayHaveRun(err error) bool {
	_, unrecorded := errors.AsType[*unrecordedError](err)
	return unrecorded || errors.Is(err, ErrLost)
}

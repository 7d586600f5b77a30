package debezium

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/go-mysql-org/go-mysql/mysql"
)

var errConnection = errors.New("the connection to the target is lost")

// classify returns the server's error bare, and marks any other as a lost connection.
func classify(err error) error {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return refusal
	} else if err != nil {
		return fmt.Errorf("%w: %w", errConnection, err)
	}
	return nil
}

var quotedValue = regexp.MustCompile(`(?s)(value:? |entry |near )'.*?'( for (?:key|column|function) | at line |$)`)

// withoutValues keeps row data out of the server's messages, which end up in logs.
func withoutValues(err error) error {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return &mysql.MyError{Code: refusal.Code, State: refusal.State, Message: quotedValue.ReplaceAllString(refusal.Message, "$1'...'$2")}
	}
	return err
}

// unrecordedError is a statement that ran, although what had to follow it failed.
type unrecordedError struct{ error }

func (e *unrecordedError) Unwrap() error { return e.error }

// mayHaveRun reports whether a statement that ended with this error may have had its effect.
func mayHaveRun(err error) bool {
	_, unrecorded := errors.AsType[*unrecordedError](err)
	return unrecorded || errors.Is(err, errConnection)
}

package sqlconn

import (
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
)

// loginError is a failure to connect or to log in.
type loginError struct{ error }

func (e *loginError) Unwrap() error { return e.error }

// IsTransient reports whether a new connection may succeed where this error came: one was lost, or the server
// could not be reached, or it is stopping or full.
func IsTransient(err error) bool {
	failed, atLogin := errors.AsType[*loginError](err)
	if !atLogin {
		return errors.Is(err, ErrLost)
	}
	return !mysqlerr.IsServerError(failed) || mysqlerr.HasCode(failed,
		mysql.ER_CON_COUNT_ERROR, mysql.ER_SERVER_SHUTDOWN, mysql.ER_TOO_MANY_USER_CONNECTIONS, connectionKilled)
}

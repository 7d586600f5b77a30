package lookup

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
)

// IsRefusal reports whether the target has declined a look-up.
// A KILL or a deadlock is no refusal: it must end the client's statement too.
func IsRefusal(err error) bool {
	return mysqlerr.IsServerError(err) && !mysqlerr.HasCode(err, mysql.ER_QUERY_INTERRUPTED, mysql.ER_LOCK_DEADLOCK)
}

// unlessRefused drops a server's refusal of a look-up, so that the client gets its own statement's answer.
func unlessRefused(err error) error {
	if IsRefusal(err) {
		return nil
	}
	return err
}

// Package mysqlerr tells a server's error from a failure to reach it.
package mysqlerr

import (
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// UserLockDeadlock is ER_USER_LOCK_DEADLOCK, which package mysql lacks.
const UserLockDeadlock = 3058

// MySQL's errors for a schema that is on its disk or in its dictionary, but not in both.
const (
	schemaDirExists  = 3678
	schemaDirMissing = 3679
	schemaDirUnknown = 3681
)

// IsServerError reports whether err is a server's answer.
func IsServerError(err error) bool {
	_, ok := errors.AsType[*mysql.MyError](err)
	return ok
}

// HasCode reports whether err is a server's answer with one of the codes.
func HasCode(err error, codes ...uint16) bool {
	answer, ok := errors.AsType[*mysql.MyError](err)
	return ok && slices.Contains(codes, answer.Code)
}

// IsNoTable reports whether a server has answered that a table or its schema does not exist.
func IsNoTable(err error) bool { return HasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR) }

// IsNoObject is IsNoTable for routines, triggers and events as well.
func IsNoObject(err error) bool {
	return IsNoTable(err) || HasCode(err, mysql.ER_SP_DOES_NOT_EXIST, mysql.ER_TRG_DOES_NOT_EXIST, mysql.ER_EVENT_DOES_NOT_EXIST)
}

// IsContention reports whether a statement has lost to another that ran beside it, so that its transaction may work
// on another try.
func IsContention(err error) bool {
	return HasCode(err, mysql.ER_LOCK_DEADLOCK, mysql.ER_LOCK_WAIT_TIMEOUT,
		mysql.ER_TABLE_DEF_CHANGED, mysql.ER_WARN_I_S_SKIPPED_TABLE)
}

// IsStrayDirectory reports whether a schema's directory is not as the server's dictionary has it.
// A crash during CREATE or DROP DATABASE can leave that.
func IsStrayDirectory(err error) bool {
	return HasCode(err, schemaDirExists, schemaDirMissing, schemaDirUnknown, mysql.ER_DB_DROP_RMDIR)
}

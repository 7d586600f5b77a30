// Package mysqlerr tells a server's error from a failure to reach it.
package mysqlerr

import (
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// UserLockDeadlock is ER_USER_LOCK_DEADLOCK, which package mysql lacks.
const UserLockDeadlock = 3058

// SchemaDirectoryLeft is ER_SCHEMA_DIR_UNKNOWN: MySQL has a directory for a schema that it does not know.
const SchemaDirectoryLeft = 3681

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

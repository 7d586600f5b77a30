package record

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/profile"
)

// Skip is why a statement is not replayed.
type Skip uint8

// The reasons. A recorder gives those before Outside, and a replay the others.
const (
	NotSkipped Skip = iota
	Denied
	Interrupted
	ServerWide
	Locking
	Inspection
	Outside
	NotRead
	Unsampled
)

var skipNames = [...]string{
	Denied: "denied", Interrupted: "interrupted", ServerWide: "server_wide", Locking: "locking",
	Inspection: "inspection", Outside: "outside", NotRead: "not_read", Unsampled: "unsampled",
}

func (s Skip) String() string { return skipNames[s] }

// SkipNames lists the reasons.
func SkipNames() []string { return slices.Clone(skipNames[NotSkipped+1:]) }

// Errors of MySQL and MariaDB that the client library has no names for.
const (
	errStatementTimeout     = 1969
	errConnectionKilled     = 1927
	errQueryTimeout         = 3024
	errRolledBackInCommit   = 3101
	errAccountLocked        = 3118
	errRoleNotGranted       = 3530
	errLockNoWait           = 3572
	errDatabaseAccessDenied = 3879
	errLocalFilesDisabled   = 3948
	errSchemaReadOnly       = 3989
	errIdleTimeout          = 4031
	errLoadInfileDisabled   = 4166
)

// denials depend on who the client is, or on what the target allows anyone.
// The shadow's account might be let through.
var denials = []uint16{
	mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR,
	mysql.ER_COLUMNACCESS_DENIED_ERROR, mysql.ER_PROCACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR,
	mysql.ER_ACCESS_DENIED_NO_PASSWORD_ERROR, mysql.ER_BINLOG_CREATE_ROUTINE_NEED_SUPER, mysql.ER_VIEW_NO_EXPLAIN,
	mysql.ER_VIEW_INVALID, mysql.ER_VIEW_OTHER_USER, mysql.ER_NO_SUCH_USER, mysql.ER_USER_LIMIT_REACHED,
	mysql.ER_MUST_CHANGE_PASSWORD, mysql.ER_OPTION_PREVENTS_STATEMENT, mysql.ER_READ_ONLY_MODE,
	mysql.ER_NOT_ALLOWED_COMMAND, errAccountLocked, errRoleNotGranted, errDatabaseAccessDenied, errLocalFilesDisabled,
	errSchemaReadOnly, errLoadInfileDisabled,
	// These follow from statements that are not replayed: a PREPARE that was denied, and LOCK TABLES.
	mysql.ER_UNKNOWN_STMT_HANDLER, mysql.ER_TABLE_NOT_LOCKED, mysql.ER_TABLE_NOT_LOCKED_FOR_WRITE,
	mysql.ER_LOCK_OR_ACTIVE_TRANSACTION, mysql.ER_CANT_UPDATE_WITH_READLOCK,
}

var interruptions = []uint16{
	mysql.ER_LOCK_DEADLOCK, mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_ABORTED, mysql.ER_CHECKREAD,
	mysql.ER_TABLE_DEF_CHANGED, mysql.ER_NEED_REPREPARE, mysql.ER_QUERY_INTERRUPTED, mysql.ER_FILSORT_ABORT,
	mysql.ER_SERVER_SHUTDOWN, mysql.ER_ERROR_DURING_COMMIT, mysql.ER_XA_RBROLLBACK, mysql.ER_XA_RBTIMEOUT,
	mysql.ER_XA_RBDEADLOCK, mysql.ER_DISK_FULL, mysql.ER_RECORD_FILE_FULL, mysql.ER_OUTOFMEMORY,
	mysql.ER_OUT_OF_RESOURCES, mysql.ER_LOCK_TABLE_FULL, mysql.ER_TRANS_CACHE_FULL, mysql.ER_NET_PACKET_TOO_LARGE,
	mysql.ER_NET_READ_ERROR, mysql.ER_NET_READ_INTERRUPTED, errStatementTimeout, errConnectionKilled, errQueryTimeout,
	mysqlerr.UserLockDeadlock, errRolledBackInCommit, errLockNoWait, errIdleTimeout,
}

// IsInterruption reports whether an error is due to other connections, or to the server's own troubles.
func IsInterruption(code uint16) bool { return code != 0 && slices.Contains(interruptions, code) }

// skipOf decides on a request that the target has answered.
func skipOf(r *Request) Skip {
	s, code := r.Statement, r.Outcome.Error
	switch {
	case code != 0 && slices.Contains(denials, code):
		return Denied
	case IsInterruption(code):
		return Interrupted
	case s == nil, s.Has(profile.Defines): // whose other traits are those of a body that does not run now
		return NotSkipped
	case s.Has(profile.ServerWide) && s.Verb != "":
		return ServerWide
	// The order of the replay already has the effect of locks, and one that is held would stall it.
	case isAny(s.Verb, "LOCK", "UNLOCK", "FLUSH", "HANDLER", "BACKUP"),
		s.Has(profile.UserLocks|profile.Waits) && isAny(s.Verb, "SELECT", "DO", "SET"):
		return Locking
	case isAny(s.Verb, "SHOW", "EXPLAIN", "DESCRIBE", "DESC", "HELP"):
		return Inspection
	}
	return NotSkipped
}

func isAny(verb string, verbs ...string) bool { return slices.Contains(verbs, verb) }

// ChangesRows reports whether a statement is DML, which a rollback undoes.
func ChangesRows(s *profile.Statement) bool { return len(s.Writes) > 0 && !s.Has(profile.Defines) }

// RunsProgram reports whether a statement runs others, which may commit and may have results of their own.
func RunsProgram(s *profile.Statement) bool { return s.Verb == "CALL" || s.Verb == "BLOCK" }

// MayWrite is false for the usual statements that cannot change data.
func MayWrite(s *profile.Statement) bool {
	return len(s.Writes) > 0 || s.Has(profile.Defines) || RunsProgram(s) || s.Verb == "BINLOG"
}

// returnsData reports whether a statement's rows can be compared.
// Others answer with names, or with the state of their server.
func returnsData(s *profile.Statement) bool { return s.Verb == "SELECT" || s.Verb == "CALL" }

package routing

// Cause is the stable name of a kind of refusal. Every refusal wraps one, so
// its text starts with that name and [errors.Is] or [errors.As] finds it.
type Cause string

func (c Cause) Error() string { return string(c) }

const (
	// ErrInvalidTableRoutingRule is a matcher, template or filter that cannot be compiled.
	ErrInvalidTableRoutingRule Cause = "ErrInvalidTableRoutingRule"
	// ErrTableRoutingFailed is a name or statement for which the rules give no single valid target.
	ErrTableRoutingFailed Cause = "ErrTableRoutingFailed"
	// ErrTableRouteConflict is a reference to a target that another source owns.
	ErrTableRouteConflict Cause = "ErrTableRouteConflict"
	// ErrLedgerUnavailable is a ledger that cannot be read or written.
	ErrLedgerUnavailable Cause = "ErrLedgerUnavailable"
	// ErrLedgerBusy is a change that waited too long for another statement or proxy.
	ErrLedgerBusy Cause = "ErrLedgerBusy"
	// ErrSchemaInUse is a target schema that cannot be dropped, because a source still uses it.
	ErrSchemaInUse Cause = "ErrSchemaInUse"
	// ErrOwnedTableWouldMove is a set of rules that gives an owned table another target.
	ErrOwnedTableWouldMove Cause = "ErrOwnedTableWouldMove"
)

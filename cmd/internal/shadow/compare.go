package shadow

import (
	"time"

	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/report"
)

// maxLastWrites bounds the tables whose last write is remembered.
const maxLastWrites = 100_000

func differenceOf(r *request, shadow report.Outcome) report.Difference {
	target := r.outcome
	switch {
	case shadow.Refusal != "" && target.Error != 0: // neither side has done it
	case shadow.Refusal != "":
		return report.Refused
	case shadow.Error != target.Error:
		return report.ErrorNumber
	case target.Error != 0:
	case changesRows(r.statement) && shadow.AffectedRows != target.AffectedRows:
		return report.AffectedRows
	case changesRows(r.statement) && shadow.InsertID != target.InsertID:
		return report.InsertID
	// Other statements answer with names, or with the state of their server.
	case !r.noRows && isAny(r.statement.Verb, "SELECT CALL") && (shadow.Rows != target.Rows || shadow.Hash != target.Hash):
		return report.Results
	}
	return report.None
}

// write is the latest change to a table.
type write struct {
	client   *client
	placedAt time.Time
}

// isUnordered reports whether another client committed to one of a statement's
// tables while it was at the target committing itself. Nothing shows which was first.
func (r *replayer) isUnordered(u *unit, request *request) (unordered bool) {
	if request.outcome.Error != 0 || u.aborted {
		return false
	}
	if len(r.lastWrites) >= maxLastWrites {
		clear(r.lastWrites)
	}
	for _, table := range request.statement.Writes {
		last := r.lastWrites[table]
		unordered = unordered || u.selfCommitted && last.client != u.client && last.placedAt.After(request.sentAt)
		r.lastWrites[table] = write{u.client, u.placedAt}
	}
	return unordered
}

package replay

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

// maxSettings bounds the statements that are kept for one client, beside those that it has prepared.
const maxSettings = 1000

// State is what a new connection needs in order to stand in for a client's old one. A copy is never changed.
type State struct {
	// Log holds the requests that set it up, in order.
	Log requestLog `json:"log"`
	// Open is set after COMMIT AND CHAIN.
	Open   bool   `json:"open,omitempty"`
	LastID uint64 `json:"last_id,omitempty"` // of LAST_INSERT_ID()
	// UnsureID is set if the shadow has generated that value by itself.
	UnsureID bool `json:"unsure_id,omitempty"`
	// Temporary holds the client's temporary tables, which cannot be made again.
	Temporary []routing.Name `json:"temporary,omitempty"`
	// Overflowed is set if Log lacks some requests.
	Overflowed   bool `json:"overflowed,omitempty"`
	AssignsGTIDs bool `json:"assigns_gtids,omitempty"`
	ReadsDirty   bool `json:"reads_dirty,omitempty"`
}

// after returns the state that a request leaves, and whether a rollback would fail to undo it.
func (s State) after(r *record.Request) (next State, changed bool) {
	statement := r.Statement
	switch {
	case r.Outcome.Error != 0:
		return s, false
	case r.Command[0] == mysql.COM_RESET_CONNECTION: // which keeps the default schema
		return State{Log: s.Log.without(func(old *record.Request) bool { return !changesSchema(old) })}, true
	case r.Command[0] == mysql.COM_STMT_CLOSE:
		id, _ := wire.ParseStatementID(r.Command)
		s.Log = s.Log.without(func(old *record.Request) bool { return isPrepare(old) && old.Prepared.ID == id })
	case statement == nil, isSetting(statement):
		s = s.logged(r)
	case statement.Has(profile.Defines):
		s.Temporary = temporaryAfter(s.Temporary, statement)
		return s, !statement.Has(profile.MayCommit)
	default:
		return s, statement.Has(profile.Variables) || statement.Verb == "SET"
	}
	return s, true
}

// followID follows LAST_INSERT_ID(). A step that uses an unsure one depends on chance.
func (s *State) followID(step *step) {
	r := step.request
	if s.UnsureID && r.Statement != nil && strings.Contains(strings.ToUpper(r.Statement.Shape), "LAST_INSERT_ID") {
		step.Chance = true
	}
	if step.TakesID {
		s.LastID, s.UnsureID = r.Outcome.InsertID, false
	} else if step.MakesIDs && r.Outcome.InsertID != 0 {
		s.LastID, s.UnsureID = r.Outcome.InsertID, true
	}
}

func isPrepare(r *record.Request) bool { return r.Command[0] == mysql.COM_STMT_PREPARE }

// isSetting reports whether a statement sets state, and can be run again without harm.
// A user variable that comes from a table needs no restoring: the recorder hands it on before a write uses it.
func isSetting(s *profile.Statement) bool {
	if s.Verb != "SET" {
		return s.Verb == "USE" || s.Verb == "PREPARE" || s.Verb == "DEALLOCATE"
	}
	shape := strings.ToUpper(s.Shape)
	isForOneUse := strings.HasPrefix(shape, "SET TRANSACTION") || strings.HasPrefix(shape, "SET INSERT_ID")
	readsData := slices.ContainsFunc(s.Uses, func(use profile.Use) bool {
		return use.Access != profile.Mention || strings.HasPrefix(shape, "SET @") && !strings.HasPrefix(shape, "SET @@")
	})
	return !isForOneUse && !readsData
}

func (s State) logged(r *record.Request) State {
	log := slices.Clone(s.Log)
	// An earlier request of the same form is of no more use, unless something since may have depended on it.
	for i := len(log) - 1; i >= 0 && isConstant(r) && isConstant(log[i]); i-- {
		if sameForm(log[i], r) {
			log = slices.Delete(log, i, i+1)
			break
		}
	}
	if len(log) >= maxSettings && !isPrepare(r) && len(log.without(isPrepare)) >= maxSettings {
		s.Overflowed = true
		return s
	}
	log = append(log, &record.Request{Statement: r.Statement, Command: slices.Clone(r.Command), Prepared: r.Prepared})
	s.Log = log
	if r.Statement != nil {
		s.AssignsGTIDs = s.AssignsGTIDs || r.Statement.Has(profile.SetsGTID)
		s.ReadsDirty = s.ReadsDirty || strings.Contains(strings.ToUpper(string(r.Command)), "UNCOMMITTED")
	}
	return s
}

// isConstant reports whether a request does the same whatever came before it.
func isConstant(r *record.Request) bool {
	if changesSchema(r) {
		return true
	}
	if r.Statement == nil || r.Statement.Verb != "SET" || r.Command[0] != mysql.COM_QUERY {
		return false
	}
	for assignment := range strings.SplitSeq(r.Statement.Shape, ",") {
		if _, value, _ := strings.Cut(assignment, "="); strings.ContainsAny(value, "@(") {
			return false
		}
	}
	return true
}

func sameForm(a, b *record.Request) bool {
	if changesSchema(a) || changesSchema(b) {
		return changesSchema(a) == changesSchema(b)
	}
	return a.Statement.Shape == b.Statement.Shape
}

func temporaryAfter(tables []routing.Name, s *profile.Statement) []routing.Name {
	if s.Verb == "CREATE" && !s.Has(profile.MayCommit) {
		return append(temporaryAfter(tables, &profile.Statement{Verb: "DROP", Writes: s.Writes}), s.Writes...)
	}
	if s.Verb == "DROP" && len(tables) > 0 {
		return slices.DeleteFunc(slices.Clone(tables),
			func(t routing.Name) bool { return slices.Contains(s.Writes, t) })
	}
	return tables
}

// requestLog is stored in the format of the stream.
type requestLog []*record.Request

func (log requestLog) without(drop func(*record.Request) bool) requestLog {
	return slices.DeleteFunc(slices.Clone(log), drop)
}

func (log requestLog) MarshalJSON() ([]byte, error) {
	unit := &record.Unit{}
	for _, r := range log {
		unit.Requests = append(unit.Requests, *r)
	}
	return json.Marshal(record.Entry{Unit: unit}.Append(nil))
}

func (log *requestLog) UnmarshalJSON(text []byte) error {
	var encoded []byte
	if err := json.Unmarshal(text, &encoded); err != nil {
		return err
	}
	entry, err := new(record.Decoder).Decode(encoded)
	if err != nil || entry.Unit == nil {
		return record.ErrMalformed
	}
	for i := range entry.Unit.Requests {
		if r := &entry.Unit.Requests[i]; r.Skipped == record.NotSkipped {
			*log = append(*log, r)
		}
	}
	return nil
}

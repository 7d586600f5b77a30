package binlog

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"
)

// outcome is what a replica has to run for a statement.
type outcome struct {
	schema string
	before []string // statements that come first
	sql    []byte   // empty if there is nothing to run
	// firstSequence numbers the first statement of before, among the relay's own GTIDs.
	firstSequence uint64
}

func (o outcome) equal(other outcome) bool {
	return o.schema == other.schema && slices.Equal(o.before, other.before) && bytes.Equal(o.sql, other.sql)
}

// skipsForeignKeyChecks reports whether the outcome begins as that of DROP DATABASE does on MariaDB. A replica
// passes over SET STATEMENT, and takes such settings from the event.
func (o outcome) skipsForeignKeyChecks() bool {
	const prefix = "SET STATEMENT foreign_key_checks = 0 FOR "
	return bytes.HasPrefix(o.sql, []byte(prefix)) || len(o.before) > 0 && strings.HasPrefix(o.before[0], prefix)
}

type key [sha256.Size]byte

// record is what the journal holds of a statement. It has no outcome if the rules
// alone give the same, which keeps the journal small and account statements out of it.
type record struct {
	Outcome *storedOutcome `json:"outcome,omitempty"`
	// LastSequence numbers the last of the statements that come first.
	LastSequence uint64 `json:"last_sequence,omitempty"`
	// Subjects are the names whose owner the statement changed.
	Subjects []subject `json:"subjects,omitempty"`
}

type storedOutcome struct {
	Schema string   `json:"schema,omitempty"`
	First  [][]byte `json:"first,omitempty"` // bytes, as they are in the client's charset
	SQL    []byte   `json:"sql,omitempty"`
	// Before is where version 1 has First.
	Before []string `json:"before,omitempty"`
}

func recordOf(routed, byRules outcome) record {
	if routed.equal(byRules) {
		return record{}
	}
	stored := &storedOutcome{Schema: routed.schema, SQL: routed.sql}
	for _, sql := range routed.before {
		stored.First = append(stored.First, []byte(sql))
	}
	return record{Outcome: stored}
}

// outcome is the reverse of recordOf.
func (r record) outcome(byRules outcome) outcome {
	routed := byRules
	if stored := r.Outcome; stored != nil {
		routed = outcome{schema: stored.Schema, before: stored.Before, sql: stored.SQL}
		for _, sql := range stored.First {
			routed.before = append(routed.before, string(sql))
		}
	}
	if r.LastSequence != 0 {
		routed.firstSequence = r.LastSequence + 1 - uint64(len(routed.before))
	}
	return routed
}

package check

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/tableroute/tableroute/cmd/internal/words"
	"github.com/tableroute/tableroute/routing"
)

// Report is the result of a check. As JSON it is the output of check --json, to which fields may only be added.
type Report struct {
	Rules    int       `json:"rules"`
	Tables   []Table   `json:"tables"`
	Ledger   *Changes  `json:"ledger,omitempty"`
	Problems []Finding `json:"problems"`
	Notes    []Finding `json:"notes"`
}

// Name is a table or other object or, without Table, a schema.
type Name struct {
	Schema string `json:"schema"`
	Table  string `json:"table,omitempty"`
}

func (n Name) String() string { return quoteIfControl(routing.Name(n).String()) }

// Table is a source table and its route. Rule is 0 if it is not routed.
type Table struct {
	Source  Name `json:"source"`
	Target  Name `json:"target,omitzero"`
	Rule    int  `json:"rule"`
	View    bool `json:"view,omitempty"`
	Skipped bool `json:"skipped,omitempty"`

	History  Name   `json:"history,omitzero"`
	Merge    bool   `json:"merge,omitempty"`
	Conflict string `json:"conflict,omitempty"`
}

// Changes is what was done to the ledger.
type Changes struct {
	Adopted  []Claim `json:"adopted"`
	Released []Claim `json:"released"`
	Entries  int     `json:"entries"`
}

// Claim is an entry or a schema record of the ledger.
type Claim struct {
	Kind   string `json:"kind"`
	Source Name   `json:"source"`
	Target Name   `json:"target,omitzero"`
}

// Finding is something that the operator should know. Kind is stable; Message is for people.
type Finding struct {
	Kind    findingKind `json:"kind"`
	Message string      `json:"message"`
	Names   []Name      `json:"names,omitempty"`
}

type findingKind string

const (
	nameConflict    findingKind = "conflict"
	invalidName     findingKind = "invalid-name"
	ambiguousSchema findingKind = "ambiguous-schema"
	wouldMove       findingKind = "would-move"
	unknownOwner    findingKind = "unknown-owner"
	idleRule        findingKind = "idle-rule"
	idleFilter      findingKind = "idle-filter"
	invalidPolicy   findingKind = "invalid-policy"
	notAtSource     findingKind = "not-at-source"
	hiddenByGrants  findingKind = "hidden"
)

func newReport(rules int) *Report {
	return &Report{Rules: rules, Tables: []Table{}, Problems: []Finding{}, Notes: []Finding{}}
}

func (r *Report) problem(kind findingKind, message string, names ...routing.Name) {
	r.Problems = append(r.Problems, newFinding(kind, message, names))
}

func (r *Report) note(kind findingKind, message string, names ...routing.Name) {
	r.Notes = append(r.Notes, newFinding(kind, message, names))
}

func newFinding(kind findingKind, message string, names []routing.Name) Finding {
	finding := Finding{Kind: kind, Message: message}
	for _, name := range names {
		finding.Names = append(finding.Names, Name(name))
	}
	return finding
}

// Tolerate makes notes of the problems that need not keep a proxy from starting: a filter may be for a table to come.
func (r *Report) Tolerate() {
	var problems []Finding
	for _, finding := range r.Problems {
		if finding.Kind == idleFilter {
			r.Notes = append(r.Notes, finding)
		} else {
			problems = append(problems, finding)
		}
	}
	r.Problems = problems
}

// Err returns an error that counts the problems, or nil if there are none.
func (r *Report) Err() error {
	if len(r.Problems) == 0 {
		return nil
	}
	return fmt.Errorf("the check found %s", words.Count(len(r.Problems), "problem"))
}

// Text returns the report for people.
func (r *Report) Text() []byte {
	var text bytes.Buffer
	r.writeTables(&text)
	summary := words.Count(r.Rules, "rule")
	if len(r.Tables) > 0 {
		summary += ", " + words.Count(len(r.Tables), "source table")
	}
	if r.Ledger != nil {
		writeClaims(&text, "released", r.Ledger.Released)
		writeClaims(&text, "adopted", r.Ledger.Adopted)
		summary += ", " + words.Count(r.Ledger.Entries, "entry") + " in the ledger"
	}
	for _, note := range r.Notes {
		fmt.Fprintln(&text, "note:", quoteIfControl(note.Message))
	}
	for _, problem := range r.Problems {
		fmt.Fprintln(&text, "problem:", quoteIfControl(problem.Message))
	}
	if len(r.Problems) == 0 {
		fmt.Fprintf(&text, "OK: %s\n", summary)
	}
	return text.Bytes()
}

func (r *Report) writeTables(text *bytes.Buffer) {
	if len(r.Tables) == 0 {
		return
	}
	columns := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "SOURCE\tTARGET\tRULE")
	for _, table := range r.Tables {
		target, rule := table.Target.String(), "-"
		switch {
		case table.Skipped:
			target = "(filtered out)"
		case target == "":
			target = "(refused)"
		}
		if table.Rule > 0 {
			rule = strconv.Itoa(table.Rule)
		}
		if table.History != (Name{}) {
			rule += ", history in " + table.History.String()
		}
		if table.Merge {
			rule += ", merged"
		}
		if table.Conflict != "" {
			rule += ", conflict " + words.Printable(table.Conflict)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\n", table.Source, target, rule)
	}
	_ = columns.Flush() // A buffer does not fail.
	text.WriteByte('\n')
}

func writeClaims(text *bytes.Buffer, verb string, claims []Claim) {
	for _, claim := range claims {
		fmt.Fprintf(text, "%s %s %s", verb, claim.Kind, claim.Source)
		if claim.Target != (Name{}) {
			fmt.Fprintf(text, " at %s", claim.Target)
		}
		text.WriteByte('\n')
	}
}

// quoteIfControl keeps a name with control characters from breaking lines or driving the terminal.
func quoteIfControl(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

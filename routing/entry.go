package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Kind is a name space of a schema: objects of different kinds may have the same name.
type Kind uint8

// The kinds of object that the ledger records. Their values are stored.
const (
	KindTable Kind = iota // also views and sequences
	KindTrigger
	KindProcedure
	KindFunction
	KindEvent
	KindForeignKey
	KindCheck
)

var kindNames = [...]string{"table", "trigger", "procedure", "function", "event", "foreign key", "check constraint"}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return fmt.Sprintf("kind %d", k)
}

// Entry says that a source object owns a target. There is one for each Kind and Target, unless sources share it.
//
// Where the server folds names, the caller does so first, with [Name.Fold]. The names of routines,
// events and constraints are always compared without case, and the first two without accents, as the server does.
type Entry struct {
	Kind           Kind
	Target, Source Name
	View           bool
	Folded         bool   // the server folds names, so a rule's letter case does not matter
	Parent         string // of a trigger or constraint: its source table, in Source.Schema
	// Of a stored program: its body as the client wrote it, and as the target holds it.
	Body, RoutedBody string

	// Origin is the source's server, and Sharing how its rule lets it share a table. See [Ledger.For].
	Origin  string
	Sharing Sharing
	// History is set if Target is not the source table's place, but keeps the rows that have left it.
	History bool
	// Kept is set if the source has dropped the table, and a filter skipped that.
	Kept bool

	references references // see Refer
}

// SchemaRecord is a source schema that was created or adopted.
type SchemaRecord struct {
	Source             string
	Targets            []string
	Charset, Collation string
	Origin             string
}

func (s *SchemaRecord) key() sourceSchema { return sourceSchema{s.Origin, s.Source} }

func (s SchemaRecord) clone() SchemaRecord {
	s.Targets = slices.Clone(s.Targets)
	return s
}

// object is a name as the server compares it.
type object struct {
	kind Kind
	name Name
}

func objectOf(kind Kind, name Name) object { return object{kind, kind.Key(name)} }

// Key returns a name in a form that is equal for two objects of this kind that no server can hold together.
func (k Kind) Key(name Name) Name {
	if k != KindTable && k != KindTrigger {
		name.Table = strings.ToLower(name.Table)
	}
	if k.isProgram() {
		name.Table = strings.Map(withoutAccent, name.Table)
	}
	return name
}

// isProgram reports whether objects of this kind live in their schema's home, and not beside a table.
func (k Kind) isProgram() bool { return k == KindProcedure || k == KindFunction || k == KindEvent }

func withoutAccent(r rune) rune {
	if unicode.In(r, unicode.Latin, unicode.Greek) {
		r, _ = utf8.DecodeRuneInString(norm.NFD.String(string(r)))
	}
	return r
}

func (e *Entry) target() object       { return objectOf(e.Kind, e.Target) }
func (e *Entry) source() owner        { return owner{e.Origin, objectOf(e.Kind, e.Source), e.History} }
func (e *Entry) schema() sourceSchema { return sourceSchema{e.Origin, e.Source.Schema} }

func (e *Entry) parent() owner {
	return owner{origin: e.Origin, object: object{KindTable, Name{e.Source.Schema, e.Parent}}}
}

// owner is the identity of a source object.
type owner struct {
	origin  string
	object  object
	history bool
}

// sourceSchema is the identity of a source schema.
type sourceSchema struct{ origin, name string }

func (s sourceSchema) String() string { return withOrigin(s.name, s.origin) }

func withOrigin(name, origin string) string {
	if origin == "" {
		return name
	}
	return name + " of " + origin
}

// slot is where a claim is kept: a target has one, or one for each source that shares it.
type slot struct {
	target object
	member owner
}

func (e *Entry) slot() slot {
	if e.Sharing == Exclusive {
		return slot{target: e.target()}
	}
	return slot{e.target(), e.source()}
}

// tolerates reports whether two entries can hold one target together.
func (e *Entry) tolerates(other *Entry) bool {
	return e.source() == other.source() ||
		e.Sharing != Exclusive && e.Sharing == other.Sharing && e.History == other.History
}

// isPrivate reports whether the object is its source's alone, to be dropped with it.
func (e *Entry) isPrivate() bool { return e.Sharing == Exclusive && !e.History }

// describe names the entry's source in a message.
func (e *Entry) describe() string {
	if e.History {
		return "the history of " + withOrigin(e.Source.String(), e.Origin)
	}
	return withOrigin(e.Source.String(), e.Origin)
}

func sortEntries(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.Target.compare(b.Target),
			strings.Compare(a.Origin, b.Origin), a.Source.compare(b.Source))
	})
	return entries
}

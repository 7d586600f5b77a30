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

// Entry says that a source object owns a target. There is one for each Kind and Target.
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

	references references // see Refer
}

// SchemaRecord is a source schema that was created or adopted.
type SchemaRecord struct {
	Source             string
	Targets            []string
	Charset, Collation string
}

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

func (e *Entry) target() object { return objectOf(e.Kind, e.Target) }
func (e *Entry) source() object { return objectOf(e.Kind, e.Source) }
func (e *Entry) parent() Name   { return Name{e.Source.Schema, e.Parent} }

func sortEntries(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Target.Schema, b.Target.Schema), strings.Compare(a.Target.Table, b.Target.Table))
	})
	return entries
}

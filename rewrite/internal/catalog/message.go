package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// The ways in which messages write names, with groups for their parts.
const backticked = "`((?:[^`]|``)+)`"

var (
	qualifiedForms = []*regexp.Regexp{
		regexp.MustCompile(backticked + `\.` + backticked),
		regexp.MustCompile(`'([^'.]+)'?\.'?([^'.,]+)'`),
		regexp.MustCompile(`([\w$\x{80}-\x{FFFF}]+)[./]([\w$\x{80}-\x{FFFF}]+)`),
	}
	quotedWord = regexp.MustCompile("['`]([^'`.]+)['`.]")
	foreignKey = regexp.MustCompile(`\(` + backticked + `\.` + backticked + `, CONSTRAINT ` + backticked +
		`(?:.*?( REFERENCES (?:` + backticked + `\.)?` + backticked + `))?`)
)

// What must, or must not, come before a name that has no schema to vouch for it.
var (
	schemaNoun     = regexp.MustCompile(`(?i)(database|schema)( name)?:? $`)
	tableNoun      = regexp.MustCompile(`(?i)table $`)
	qualifiedNoun  = regexp.MustCompile(`(?i)(column|key) $`)
	constraintNoun = regexp.MustCompile(`(?i)(constraint|foreign key|check)( name)?:? $`)
	triggerNoun    = regexp.MustCompile(`(?i)trigger $`)
	otherNoun      = regexp.MustCompile(`(?i)(column|field|key|index|partition|variable|user|` +
		`database|schema|constraint|trigger)( name)?:? $`)
)

var (
	// quotedValue is a value in a message. Its quotes are not escaped, so it runs as far as it can.
	quotedValue = regexp.MustCompile(`(?is)(?:entry|value:?|value of|record|string:|error:|text:|near|illegal \w+)` +
		` (['"](?:.*'(?: for|,) (?:key|column|function)|.*))`)
	// duplicateValue needs no wording, since lc_messages may change that.
	duplicateValue = regexp.MustCompile(`(?s)('.*')[^']*'[^']*'[^']*$`)
)

// swap replaces text in a message, where the text before it allows.
type swap struct {
	old, replacement string
	allowed          func(before string) bool
}

// message collects the swaps for one message.
type message struct {
	*Names
	code  uint16
	text  string
	swaps []swap
}

// Message puts source names in the text of an error or warning. The values that it quotes stay as they are.
func (n *Names) Message(code uint16, text string) string {
	if code == mysql.ER_SIGNAL_WARN || code == mysql.ER_SIGNAL_NOT_FOUND || code == mysql.ER_SIGNAL_EXCEPTION {
		return text // a program wrote it
	}
	m := &message{Names: n, code: code, text: text}
	m.addForeignKey()
	for _, p := range n.Pairs {
		m.addPair(p)
	}
	m.addMentioned()
	slices.SortStableFunc(m.swaps, func(a, b swap) int { return cmp.Compare(len(b.old), len(a.old)) })
	return m.apply()
}

func (m *message) add(old, replacement string, allowed func(before string) bool) {
	if strings.Contains(m.text, old) {
		m.swaps = append(m.swaps, swap{old, replacement, allowed})
	}
}

func (m *message) addQuoted(old, replacement string, allowed func(before string) bool) {
	m.add("'"+old+"'", "'"+replacement+"'", allowed)
	m.add(sqltext.Identifier(old), sqltext.Identifier(replacement), allowed)
}

func anywhere(string) bool { return true }

// after allows a swap behind a noun or, as the noun may be in another language, in the messages with certain codes.
func (m *message) after(noun *regexp.Regexp, codes ...uint16) func(string) bool {
	if slices.Contains(codes, m.code) {
		return anywhere
	}
	return noun.MatchString
}

func (m *message) addPair(p Pair) {
	if p.Target.Schema == "" {
		return
	}
	m.addQuoted(p.Target.Schema, p.Source.Schema, m.after(schemaNoun,
		mysql.ER_DB_CREATE_EXISTS, mysql.ER_DB_DROP_EXISTS, mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_BAD_DB_ERROR,
		mysql.ER_FORBID_SCHEMA_CHANGE))
	if p.Target.Table == "" {
		return
	}
	m.addQualified(p.Target, p.Source)
	switch p.Kind {
	case routing.KindTable:
		m.addBareTable(p.Target.Table, p.Source.Table)
	case routing.KindTrigger:
		m.addQuoted(p.Target.Table, p.Source.Table, triggerNoun.MatchString)
	case routing.KindForeignKey, routing.KindCheck:
		if p.Target.Table != p.Source.Table {
			m.addQuoted(p.Target.Table, p.Source.Table, anywhere)
		}
	default: // routines and events keep their names
	}
}

func (m *message) addQualified(target, source routing.Name) {
	m.add(sqltext.Name(target), sqltext.Name(source), anywhere)
	m.add("'"+target.Schema+"'.'"+target.Table+"'", "'"+source.Schema+"'.'"+source.Table+"'", anywhere)
	for _, separator := range []string{".", "/"} {
		m.add(target.Schema+separator+target.Table, source.Schema+separator+source.Table, anywhere)
	}
}

func (m *message) addBareTable(target, source string) {
	m.addQuoted(target, source, func(before string) bool {
		return !otherNoun.MatchString(before) && !strings.HasSuffix(before, ".") && !strings.HasSuffix(before, "(")
	})
	m.add("'"+target+".", "'"+source+".", m.after(qualifiedNoun, mysql.ER_DUP_ENTRY))
	m.add(target, source, tableNoun.MatchString)
}

// addMentioned covers what the statement does not name: the tables behind a view or trigger, and constraints.
func (m *message) addMentioned() {
	for _, form := range qualifiedForms {
		for _, parts := range form.FindAllStringSubmatch(m.text, -1) {
			target := routing.Name{Schema: undouble(parts[1]), Table: undouble(parts[2])}
			if source := m.qualified(target); source != target {
				m.addQualified(target, source)
			}
		}
	}
	words := quotedWord.FindAllStringSubmatch(m.text, -1)
	for _, schema := range m.targetSchemas() {
		for _, word := range words {
			m.addWord(routing.Name{Schema: schema, Table: word[1]})
		}
	}
}

// targetSchemas returns all that may hold tables of the statement's sources.
func (m *message) targetSchemas() (schemas []string) {
	seen := map[string]bool{}
	for _, p := range m.Pairs {
		schemas = append(schemas, p.Target.Schema)
		if !seen[p.Source.Schema] {
			route, _ := m.Router.Schema(p.Source.Schema)
			schemas, seen[p.Source.Schema] = append(schemas, route.Targets...), true
		}
	}
	slices.Sort(schemas)
	return slices.Compact(schemas)
}

// qualified returns the source of a name of unknown kind.
func (m *message) qualified(target routing.Name) routing.Name {
	for _, kind := range objectKinds {
		if source, ok := m.recorded(kind, target); ok {
			return source
		}
	}
	if !slices.Contains(m.targetSchemas(), target.Schema) && len(m.usersOf(target.Schema)) == 0 {
		return target // it may as well be a column with its table
	}
	source, _ := m.Table(target)
	return source
}

func (m *message) addWord(word routing.Name) {
	if source, ok := m.recorded(routing.KindTable, word); ok {
		m.addBareTable(word.Table, source.Table)
	}
	table := routing.Name{Schema: word.Schema}
	table.Table, _ = sqltext.CutGenerated(word.Table)
	if source := m.constraint(word.Table, table); source != word.Table {
		m.addQuoted(word.Table, source, constraintNoun.MatchString)
	}
}

// addForeignKey covers InnoDB's account of a key, which names the parent's schema only if it is not the child's.
func (m *message) addForeignKey() {
	parts := foreignKey.FindStringSubmatch(m.text)
	if parts == nil {
		return
	}
	child := routing.Name{Schema: undouble(parts[1]), Table: undouble(parts[2])}
	key, clause := undouble(parts[3]), parts[4]
	childSource, _ := m.Table(child)
	m.addQualified(child, childSource)
	m.addQuoted(key, m.constraint(key, child), constraintNoun.MatchString)
	if clause == "" {
		return
	}
	parent, _ := m.Table(routing.Name{Schema: cmp.Or(undouble(parts[5]), child.Schema), Table: undouble(parts[6])})
	name := sqltext.Identifier(parent.Table)
	if m.code == mysql.ER_TRUNCATE_ILLEGAL_FK || parent.Schema != childSource.Schema {
		name = sqltext.Name(parent)
	}
	m.add(clause, " REFERENCES "+name, anywhere)
}

func undouble(name string) string { return strings.ReplaceAll(name, "``", "`") }

// apply makes the swaps in one pass, so that no result is swapped again.
func (m *message) apply() string {
	if len(m.swaps) == 0 {
		return m.text
	}
	valueStart, valueEnd := m.value()
	var out strings.Builder
	for i := 0; i < len(m.text); {
		step := swap{old: m.text[i : i+1], replacement: m.text[i : i+1]}
		found := slices.IndexFunc(m.swaps, func(s swap) bool { return m.fits(s, i) })
		if found >= 0 && (i < valueStart || i >= valueEnd) {
			step = m.swaps[found]
		}
		out.WriteString(step.replacement)
		i += len(step.old)
	}
	return out.String()
}

// value returns the part of the message that quotes a value, if any.
func (m *message) value() (start, end int) {
	at := quotedValue.FindStringSubmatchIndex(m.text)
	if at == nil && m.code == mysql.ER_DUP_ENTRY {
		at = duplicateValue.FindStringSubmatchIndex(m.text)
	}
	if at == nil {
		return 0, 0
	}
	return at[2], at[3]
}

func (m *message) fits(s swap, at int) bool {
	splitsWord := func(i int) bool { return i > 0 && i < len(m.text) && inWord(m.text[i-1]) && inWord(m.text[i]) }
	return strings.HasPrefix(m.text[at:], s.old) && !splitsWord(at) && !splitsWord(at+len(s.old)) &&
		s.allowed(m.text[:at])
}

func inWord(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

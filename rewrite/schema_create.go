package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// schemaDDL is a CREATE, ALTER or DROP DATABASE, and the schemas that it acts on.
type schemaDDL struct {
	*Session
	found   *find.Statement
	object  *find.Object
	sql     []byte
	source  string
	route   routing.SchemaRoute
	targets []string // the home last, so that its answer is the client's
	record  routing.SchemaRecord
	entries []routing.Entry // all that the ledger gives to the source
	known   bool            // the ledger says that the source exists
}

func (d *schemaDDL) home() string { return d.targets[len(d.targets)-1] }

// schemaStatement carries out database DDL.
func (s *Session) schemaStatement(found *find.Statement, sql []byte) (Text, error) {
	d := &schemaDDL{Session: s, found: found, object: found.Subject, sql: sql, source: found.Subject.Name.Schema}
	if d.source == "" || s.router().IsExempt(d.source) {
		if found.Kind == find.DropSchema {
			s.step.then(func() { s.schemasDropped(d.source, d.source) })
		}
		return s.splice(nil, sql, nil), nil
	}
	var err error
	if d.route, err = s.router().Schema(d.source); err != nil {
		return nil, err
	}
	if d.targets, err = s.ddlTargets(d.source, d.route); err != nil {
		return nil, err
	}
	slices.Reverse(d.targets)
	if _, executed, err := s.gtid(); err != nil {
		return nil, err
	} else if executed { // the target will not run this either, and says whether that is an error
		return d.dropNothing()
	}
	d.record, d.known = s.rewriter.ledger.Schema(d.source)
	d.entries = s.rewriter.ledger.OwnedBy(d.source)
	d.known = d.known || slices.ContainsFunc(d.targets, func(target string) bool { return len(d.entriesIn(target)) > 0 })

	build := map[find.Kind]func() ([]Text, error){find.CreateSchema: d.create, find.AlterSchema: d.alter, find.DropSchema: d.drop}
	statements, err := build[found.Kind]()
	if err != nil {
		return nil, err
	}
	return s.inSequence(statements)
}

// on returns the client's statement for one target, with prefix before its name.
func (d *schemaDDL) on(target, prefix string) (Text, error) {
	span := d.object.SchemaSpan
	if prefix == "" && (span.Empty() && target == d.realSchema || !span.Empty() && target == d.source) {
		return d.splice(nil, d.sql, nil), nil
	}
	name := prefix + sqltext.Identifier(target)
	if span.Empty() {
		span.Start, span.End, name = d.found.Schema.NameAt, d.found.Schema.NameAt, " "+name
	}
	e, err := d.edit(span, name)
	return d.splice(nil, d.sql, []edit{e}), err
}

// own returns a statement that was written here.
func (d *schemaDDL) own(sql string) (Text, error) {
	encoded, err := d.encode(sql)
	return Text{encoded}, err
}

func (d *schemaDDL) create() ([]Text, error) {
	if d.found.Replace && !d.isVerbatim(d.source) {
		return nil, fmt.Errorf("%w: CREATE OR REPLACE would drop the target of %s unchecked; send DROP DATABASE and CREATE DATABASE",
			routing.ErrTableRoutingFailed, d.source)
	}
	var statements []Text
	for _, target := range d.targets {
		statement, err := d.createOne(target)
		if err != nil {
			return nil, err
		}
		if statement != nil {
			statements = append(statements, statement)
		}
	}
	if d.known && d.object.Conditional {
		return statements, nil
	}
	d.record = routing.SchemaRecord{}
	keeps, err := d.keepsDefaults()
	if err == nil && !keeps {
		err = d.readDefaults()
	}
	if err != nil && !mysqlerr.IsRefusal(err) { // the statement gets that error itself
		return nil, err
	}
	return statements, d.remember()
}

// keepsDefaults reports whether a CREATE DATABASE IF NOT EXISTS leaves the defaults to targets that are the source's
// alone. It does if it names none, or if the home's tables show that the source is older than the ledger.
func (d *schemaDDL) keepsDefaults() (bool, error) {
	switch {
	case !d.object.Conditional || slices.ContainsFunc(d.targets, func(target string) bool { return d.mayBeShared(d.source, target) }):
		return false, nil
	case d.found.Schema.Charset.Empty() && d.found.Schema.Collation.Empty():
		return true, nil
	case d.offline():
		return false, nil
	}
	tables, err := d.list(routing.KindTable, routing.Name{Schema: d.home()})
	return slices.ContainsFunc(tables, func(t listed) bool { return d.belongsTo(d.source, t.name) && !d.isOutOfScope(t.name) }), err
}

// createOne lets the target exist already, unless that means that the source does.
func (d *schemaDDL) createOne(target string) (Text, error) {
	isHome, shared := target == d.home(), d.mayBeShared(d.source, target)
	var standsForSource bool
	switch {
	case !d.offline():
		standsForSource = isHome && (d.known || target == d.source && !shared && d.router().WhollyInScope(d.source))
	case !isHome && len(d.rewriter.ledger.Users(target)) > 0:
		return nil, nil
	case shared: // with no target to ask, new tables must be able to count on the server's defaults
		return d.own("CREATE DATABASE IF NOT EXISTS " + sqltext.Identifier(target))
	default: // any other target may have outlived the source's DROP DATABASE
		standsForSource = d.isVerbatim(d.source)
	}
	if standsForSource || d.object.Conditional {
		return d.on(target, "")
	}
	return d.on(target, "IF NOT EXISTS ")
}

func (d *schemaDDL) remember() error {
	d.record.Source, d.record.Targets = d.source, d.targets
	c := &change{Change: routing.Change{PutSchema: &d.record}}
	if d.found.Replace {
		c.Release = d.entries
	}
	return d.reserve(func() (*change, error) { return c, nil })
}

// readDefaults puts the statement's charset and collation in the record. The
// target supplies what is left unsaid, and objects to what it does not know.
func (d *schemaDDL) readDefaults() error {
	options := d.found.Schema
	charset, collation := d.optionValue(options.Charset), d.optionValue(options.Collation)
	if d.found.Kind == find.AlterSchema && options.Charset.Empty() && collation == "" {
		if options.Collation.Empty() || d.record.Charset == "" {
			return nil
		}
		charset = d.record.Charset // which COLLATE DEFAULT keeps
	}
	d.record.Charset, d.record.Collation = charset, collation
	if d.offline() || d.isVerbatim(d.source) {
		return nil
	}
	expressions := []string{"@@session.character_set_server", "@@session.collation_server"}
	if implied, _, _ := strings.Cut(collation, "_"); charset != "" || collation != "" {
		value := "CONVERT(0 USING " + sqltext.Identifier(cmp.Or(charset, implied)) + ")"
		if collation != "" {
			value += " COLLATE " + sqltext.Identifier(collation)
		}
		expressions = []string{"CHARSET(" + value + ")", "COLLATION(" + value + ")"}
	}
	row, err := d.values(expressions...)
	if err == nil {
		d.record.Charset, d.record.Collation = row[0], row[1]
	}
	return err
}

// optionValue returns the name of a charset or collation, or "" for none and for MariaDB's DEFAULT.
func (d *schemaDDL) optionValue(span lex.Span) string {
	if name := strings.ToLower(string(d.dialect.Unquote(d.shape.Source(span)))); name != "default" {
		return name
	}
	return ""
}

// alter passes ALTER DATABASE on to the targets that are the source's alone.
// For the others the ledger keeps the new defaults, and new tables get them from there.
func (d *schemaDDL) alter() ([]Text, error) {
	invalid := d.readDefaults()
	var statements []Text
	for _, target := range d.targets {
		statement, err := d.alterOne(target, invalid)
		if err != nil {
			return nil, err
		}
		if statement != nil {
			statements = append(statements, statement)
		}
	}
	return statements, d.remember()
}

func (d *schemaDDL) alterOne(target string, invalid error) (Text, error) {
	isSoleUser := !d.offline() && d.known && !d.route.InPlace && !d.othersUse(d.source, target)
	switch {
	case !d.mayBeShared(d.source, target) || isSoleUser && d.found.Schema.Other:
		return d.on(target, "")
	case d.found.Schema.Other:
		return nil, fmt.Errorf("%w: this ALTER DATABASE of %s would also affect the other tables in %s, where only a charset "+
			"and collation can be kept apart; run it directly on the target", routing.ErrTableRoutingFailed, d.source, target)
	case d.offline() || invalid != nil:
		return nil, invalid
	}
	// Setting the present collation again changes nothing, and the target still checks privileges.
	collation, err := d.schemaCollation(target)
	if err != nil {
		return nil, err
	}
	if collation == "" { // there is no such schema, as the target will say
		return d.on(target, "")
	}
	return d.own("ALTER DATABASE " + sqltext.Identifier(target) + " COLLATE " + sqltext.Identifier(collation))
}

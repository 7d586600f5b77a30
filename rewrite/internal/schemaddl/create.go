package schemaddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/routing"
)

func (d *ddl) create() ([]text, error) {
	if d.found.Replace && !d.conn.Rules().IsVerbatim(d.source) {
		return nil, fmt.Errorf("%w: CREATE OR REPLACE would drop the target of %s unchecked; "+
			"send DROP DATABASE and CREATE DATABASE", routing.ErrTableRoutingFailed, d.source)
	}
	var statements []text
	for _, target := range d.targets {
		statement, err := d.createOne(target)
		if err != nil {
			return nil, err
		}
		if statement != nil {
			statements = append(statements, statement)
		}
	}
	d.muteOnMariaDB(statements[:max(len(statements)-1, 0)])
	if d.known && d.object.Conditional {
		return statements, nil
	}
	noted, err := d.wouldSayExists()
	if err != nil {
		return nil, err
	}
	if noted {
		statements = d.withoutNotes(statements)
	}
	d.record = routing.SchemaRecord{}
	keeps, err := d.keepsDefaults()
	if err == nil && !keeps {
		err = d.readDefaults()
	}
	if err != nil && !lookup.IsRefusal(err) { // the statement gets that error itself
		return nil, err
	}
	return statements, d.remember()
}

// keepsDefaults reports whether a CREATE DATABASE IF NOT EXISTS leaves the defaults to targets that are the source's
// alone. It does if it names none, or if the home's tables show that the source is older than the ledger.
func (d *ddl) keepsDefaults() (bool, error) {
	mayBeShared := func(target string) bool { return d.conn.Rules().MayBeShared(d.source, target) }
	switch {
	case !d.object.Conditional || slices.ContainsFunc(d.targets, mayBeShared):
		return false, nil
	case d.found.Schema.Charset.Empty() && d.found.Schema.Collation.Empty():
		return true, nil
	}
	tables, err := d.server.List(routing.KindTable, routing.Name{Schema: d.home()})
	return slices.ContainsFunc(tables, func(t lookup.Object) bool {
		return d.conn.Rules().BelongsTo(d.source, t.Name) && !d.isOutOfScope(t.Name)
	}), err
}

// createOne lets the target exist already, unless that means that the source does.
func (d *ddl) createOne(target string) (text, error) {
	isHome, shared := target == d.home(), d.conn.Rules().MayBeShared(d.source, target)
	var standsForSource bool
	switch {
	case !d.server.Offline():
		isItself := target == d.source && !shared && d.conn.Router().WhollyInScope(d.source)
		standsForSource = isHome && (d.known || isItself)
	case !isHome && len(d.conn.Rules().Owners.Users(target)) > 0:
		return nil, nil
	case shared: // with no target to ask, new tables must be able to count on the server's defaults
		return d.own("CREATE DATABASE IF NOT EXISTS " + sqltext.Identifier(target))
	default: // any other target may have outlived the source's DROP DATABASE
		standsForSource = d.conn.Rules().IsVerbatim(d.source)
	}
	mayBeKept := d.conn.Router().Ignores(routing.Name{Schema: d.source}, routing.EventDropSchema) && !d.found.Replace
	if standsForSource && !mayBeKept || d.object.Conditional {
		return d.on(target, "")
	}
	return d.on(target, "IF NOT EXISTS ")
}

func (d *ddl) remember() error {
	d.record.Source, d.record.Targets = d.source, d.targets
	c := routing.Change{PutSchema: &d.record}
	if d.found.Replace {
		c.Release = d.entries
	}
	return d.owners.ClaimSchema(c)
}

// readDefaults puts the statement's charset and collation in the record. The
// target supplies what is left unsaid, and objects to what it does not know.
func (d *ddl) readDefaults() error {
	options := d.found.Schema
	charset, collation := d.optionValue(options.Charset), d.optionValue(options.Collation)
	if d.found.Kind == find.AlterSchema && options.Charset.Empty() && collation == "" {
		if options.Collation.Empty() || d.record.Charset == "" {
			return nil
		}
		charset = d.record.Charset // which COLLATE DEFAULT keeps
	}
	d.record.Charset, d.record.Collation = charset, collation
	if d.server.Offline() || d.conn.Rules().IsVerbatim(d.source) {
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
	row, err := d.server.Values(expressions...)
	if err == nil {
		d.record.Charset, d.record.Collation = row[0], row[1]
	}
	return err
}

// optionValue returns the name of a charset or collation, or "" for none and for MariaDB's DEFAULT.
func (d *ddl) optionValue(span lex.Span) string {
	if name := strings.ToLower(string(d.conn.Dialect.Unquote(d.st.Shape.Source(span)))); name != "default" {
		return name
	}
	return ""
}

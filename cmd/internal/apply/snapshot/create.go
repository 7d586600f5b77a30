package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// ErrNotEmpty is a table on the target with rows that the copy did not write.
const ErrNotEmpty routing.Cause = "ErrTargetNotEmpty"

// Examine reports whether the target has a table already, and refuses one with rows that a copy would collide with.
func Examine(w *apply.Writer, table *Table) (exists bool, err error) {
	_, err = w.Query("SELECT 1 FROM " + sqltext.Qualified(table.Target.Schema, table.Target.Table) + " LIMIT 0")
	switch {
	case mysqlerr.IsNoTable(err):
		return false, nil
	case err != nil, table.Sharing == routing.ByKey, table.Sequence:
		return true, err
	}
	empty, err := w.Empty(table.Name)
	if err == nil && !empty {
		err = fmt.Errorf("%w: %s has rows that this copy did not write; empty it, route %s elsewhere, "+
			"or give --start-at if it was loaded from the source", ErrNotEmpty, table.Target, table.Name)
	}
	return true, err
}

func (r *round) define(schema, sql string) error {
	pair := r.origin.Pair
	_, err := r.writer.Define(apply.Statement{
		SQL: sql, Schema: schema, Restores: true,
		Settings: slices.Concat([]string{"sql_mode='NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES'"},
			pair.Lenient(), pair.ExplicitTimestamps(true)),
	})
	return err
}

// prepareTarget gives the target the snapshot's schemas and tables.
func (r *round) prepareTarget() error {
	wanted := map[string]objectRecord{}
	for _, schema := range r.inventory.Schemas {
		record := objectRecord{Type: typeSchema, Schema: schema.Name}
		wanted[record.key()] = record
	}
	for _, table := range r.inventory.Tables {
		record := r.tableRecord(table)
		wanted[record.key()] = record
	}
	// Schemas go last, after what is in them.
	made := slices.SortedFunc(maps.Values(r.records.objects),
		func(a, b objectRecord) int { return cmp.Compare(b.Name, a.Name) })
	for _, record := range made {
		now, isWanted := wanted[record.key()]
		if record.Type == typeTable {
			if err := r.origin.CheckDestination(record.name(), record.Target); err != nil {
				return err
			}
			isWanted = isWanted && string(now.Definition) == string(record.Definition)
		}
		if isWanted {
			continue
		}
		if err := r.discard(record); err != nil {
			return err
		}
	}
	for _, schema := range r.inventory.Schemas {
		if err := r.createSchema(schema); err != nil {
			return fmt.Errorf("cannot create the schema %s: %w", schema.Name, err)
		}
	}
	return r.createTables()
}

func (r *round) tableRecord(table *Table) objectRecord {
	return objectRecord{
		Type: typeTable, Schema: table.Name.Schema, Name: table.Name.Table,
		Target: table.Target.String(), Definition: []byte(table.Body),
	}
}

// discard removes what an earlier round made, and the source no longer has in that form.
func (r *round) discard(record objectRecord) error {
	name := record.name()
	if record.Type == typeTable && record.Found && r.origin.Follows(name) {
		if err := r.writer.Clear(name); err != nil {
			return err
		}
	}
	if err := r.records.forgetChunks(name); err != nil {
		return err
	}
	quoted := sqltext.Identifier(record.Schema)
	if record.Type != typeSchema {
		quoted = sqltext.Qualified(record.Schema, record.Name)
	}
	if !record.Found {
		if err := r.define("", "DROP "+record.Type+" IF EXISTS "+quoted); err != nil {
			return err
		}
	}
	return r.records.remove(record)
}

func (r *round) createSchema(schema inspect.Schema) error {
	options := " CHARACTER SET " + schema.Charset
	if collation := targetCollation(r.origin, schema.Collation); collation != "" {
		options += " COLLATE " + collation
	}
	record, known := r.records.objects[objectKey(typeSchema, routing.Name{Schema: schema.Name})]
	if !known {
		route, err := r.origin.Router.Schema(r.origin.Routed(routing.Name{Schema: schema.Name}).Schema)
		if err != nil {
			return err
		}
		home := sqltext.String(cmp.Or(route.Home, schema.Name))
		found, err := r.writer.Query("SELECT 1 FROM information_schema.schemata WHERE schema_name=" + home)
		if err != nil {
			return err
		}
		record = objectRecord{Type: typeSchema, Schema: schema.Name, Found: len(found) > 0, Definition: []byte(options)}
		if err := r.records.put(record); err != nil {
			return err
		}
	}
	quoted := sqltext.Identifier(schema.Name)
	err := r.define("", "CREATE DATABASE IF NOT EXISTS "+quoted+options)
	if err != nil || record.Found || string(record.Definition) == options {
		return err
	}
	return r.define("", "ALTER DATABASE "+quoted+options)
}

// createTables claims all the new tables, and then makes those that the target lacks.
func (r *round) createTables() error {
	var claims []objectRecord
	for _, table := range r.inventory.Tables {
		record := r.tableRecord(table)
		if _, known := r.records.objects[record.key()]; known {
			continue
		}
		exists, err := Examine(r.writer, table)
		if err != nil {
			return err
		}
		record.Found = exists && table.Sharing != routing.Merged
		claims = append(claims, record)
	}
	if err := r.records.put(claims...); err != nil {
		return err
	}
	for _, table := range r.inventory.Tables {
		if len(r.records.byTable[table.Name]) > 0 {
			continue
		}
		create := strings.Replace(r.withoutKeys(table), "CREATE TABLE ", "CREATE TABLE IF NOT EXISTS ", 1)
		if err := r.define(table.Name.Schema, create); err != nil {
			return fmt.Errorf("cannot create %s for %s: %w", table.Target, table.Name, err)
		}
	}
	return nil
}

// createPrograms makes the routines and views. A view may need others, so those that fail get another turn.
func (r *round) createPrograms() error {
	waiting := r.inventory.programs
	for len(waiting) > 0 {
		var failed []program
		var causes []error
		for _, p := range waiting {
			err := r.createProgram(p)
			switch {
			case p.View && mysqlerr.HasCode(err, lacking...):
				failed, causes = append(failed, p), append(causes, err)
			case err != nil:
				return fmt.Errorf("cannot create the %s %s: %w", kindOf(p.Object), p.Name, err)
			}
		}
		if len(failed) == len(waiting) {
			r.leaveOut(failed, causes)
			break
		}
		waiting = failed
	}
	return nil
}

// lacking is what a server says of a view that reads something which is not there.
var lacking = []uint16{
	mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR, mysql.ER_SP_DOES_NOT_EXIST, mysql.ER_BAD_FIELD_ERROR,
	mysql.ER_VIEW_INVALID,
}

func (r *round) leaveOut(views []program, causes []error) {
	for i, view := range views {
		refusal, _ := errors.AsType[*mysql.MyError](causes[i])
		r.origin.Notice(fmt.Sprintf("the view %s is not copied, since it reads something that is missing: %s",
			view.Name, refusal.Message))
	}
}

func (r *round) createProgram(p program) error {
	pair := r.origin.Pair
	settings := []string{pair.SQLModeNames(p.SQLMode), "character_set_client=" + p.Charset}
	if collation := targetCollation(r.origin, p.Collation); collation != "" {
		settings = append(settings, "collation_connection='"+collation+"'")
	}
	sql := strings.Join(pair.Translate(dialect.Read(string(p.Text), 0), inspect.Table{}), "")
	_, err := r.writer.Define(apply.Statement{
		SQL: sql, Schema: p.Name.Schema, Settings: settings, Restores: true,
		Context: rewrite.Context{SQLModeNames: p.SQLMode, Collation: pair.CharsetID(p.Charset)},
	})
	switch {
	case mysqlerr.HasCode(err, mysql.ER_TABLE_EXISTS_ERROR, mysql.ER_SP_ALREADY_EXISTS):
		r.origin.Notice(fmt.Sprintf("the target already has the %s %s, which is left as it is", kindOf(p.Object),
			p.Name))
		return nil
	case err != nil:
		return err
	}
	return r.records.put(objectRecord{Type: p.Type, Schema: p.Name.Schema, Name: p.Name.Table})
}

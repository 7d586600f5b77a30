package refusal

import (
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// These are the source's errors for what the target, with its other names, would allow.
// Each has its server's wording.

// NoSchema is for a bare name when there is no default schema.
func NoSchema() error { return mysql.NewDefaultError(mysql.ER_NO_DB_ERROR) }

// UnknownSchema is for a source that a shared target has nothing of.
func UnknownSchema(source string) error {
	return mysql.NewError(mysql.ER_BAD_DB_ERROR, fmt.Sprintf("Unknown database '%s'", source))
}

// SeveralStatements is what the target would answer, if the statements could be sent together.
func SeveralStatements() error {
	return mysql.NewError(mysql.ER_PARSE_ERROR,
		"You have an error in your SQL syntax; only one statement is allowed here")
}

// SchemaChange is for a view that is renamed into another schema.
func SchemaChange(flavor lex.Flavor, from, to string) error {
	text := fmt.Sprintf("Changing schema from '%s' to '%s' is not allowed", from, to)
	if flavor != lex.MariaDB {
		text += "."
	}
	return mysql.NewError(mysql.ER_FORBID_SCHEMA_CHANGE, text)
}

// TriggerExists is for a second trigger of one name in a source schema.
func TriggerExists(flavor lex.Flavor, name routing.Name) error {
	if flavor == lex.MariaDB {
		return mysql.NewError(mysql.ER_TRG_ALREADY_EXISTS, fmt.Sprintf("Trigger '%s' already exists", name))
	}
	return mysql.NewDefaultError(mysql.ER_TRG_ALREADY_EXISTS)
}

// SchemaDenied is for database DDL by an account, given as CURRENT_USER() spells it, that has no right to it.
func SchemaDenied(account, source string) error {
	at := max(strings.LastIndexByte(account, '@'), 0)
	return mysql.NewError(mysql.ER_DBACCESS_DENIED_ERROR,
		fmt.Sprintf("Access denied for user '%s'@'%s' to database '%s'",
			account[:at], strings.TrimPrefix(account[at:], "@"), source))
}

// NoSchemaToAlter is for ALTER DATABASE of a source that was never created.
func NoSchemaToAlter(dialect lex.Dialect, source string) error {
	const cannotCreateFile, noSuchSchema = 1, 3503
	switch {
	case dialect.Flavor == lex.MariaDB:
		return &mysql.MyError{Code: cannotCreateFile, State: "HY000", Message: fmt.Sprintf(
			`Can't create/write to file './%s/db.opt' (Errcode: 2 "No such file or directory")`, source)}
	case dialect.Flavor == lex.MySQL && dialect.Version >= 80000:
		return &mysql.MyError{Code: noSuchSchema, State: "42Y07",
			Message: fmt.Sprintf("Database '%s' doesn't exist", source)}
	}
	return UnknownSchema(source)
}

// NoSchemaToDrop is for DROP DATABASE of a source that was never created.
func NoSchemaToDrop(source string) *mysql.MyError {
	return mysql.NewError(mysql.ER_DB_DROP_EXISTS,
		fmt.Sprintf("Can't drop database '%s'; database doesn't exist", source))
}

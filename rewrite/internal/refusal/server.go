package refusal

import (
	"fmt"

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

package rewrite

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// These are the source's errors for what the target, with its other names, would allow. Each has its server's wording.

func (s *Session) errSchemaChange(from, to string) error {
	text := fmt.Sprintf("Changing schema from '%s' to '%s' is not allowed", from, to)
	if s.dialect.Flavor != lex.MariaDB {
		text += "."
	}
	return mysql.NewError(mysql.ER_FORBID_SCHEMA_CHANGE, text)
}

func (s *Session) errTriggerExists(name routing.Name) error {
	if s.dialect.Flavor == lex.MariaDB {
		return mysql.NewError(mysql.ER_TRG_ALREADY_EXISTS, fmt.Sprintf("Trigger '%s' already exists", name))
	}
	return mysql.NewDefaultError(mysql.ER_TRG_ALREADY_EXISTS)
}

package inspect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// ErrHiddenBody means that the account may see that a routine exists, but not its text.
var ErrHiddenBody = errors.New("the account may not read its text; grant it SHOW_ROUTINE, or SELECT on *.*")

// Definition is an object's CREATE statement, with the session settings that it was made under.
type Definition struct {
	Text []byte // in Charset, or in UTF-8 if there is none
	View bool

	Charset, Collation string // of a view or stored program
	SQLMode            string // of a stored program
	SchemaCollation    string // of a stored program
	TimeZone           string // of an event
}

// ReadDefinition uses SHOW CREATE, as information_schema drops the escapes from a body.
// The connection's character_set_results must be utf8mb4, as it is again afterwards.
func ReadDefinition(kind routing.Kind, name routing.Name, query Query) (Definition, error) {
	show := "SHOW CREATE " + strings.ToUpper(kind.String()) + " " + sqltext.Name(name)
	// Unconverted, so that a literal keeps its bytes.
	if _, err := query("SET character_set_results = binary"); err != nil {
		return Definition{}, err
	}
	rows, err := query(show)
	if _, resetErr := query("SET character_set_results = utf8mb4"); err != nil || resetErr != nil {
		return Definition{}, errors.Join(err, resetErr)
	}
	if len(rows) != 1 {
		return Definition{}, fmt.Errorf("%s gave %d rows", show, len(rows))
	}

	var d Definition
	switch row := rows[0]; {
	case kind == routing.KindTable && len(row) < 4:
		d = Definition{Text: []byte(row[1])}
	case kind == routing.KindTable:
		d = Definition{Text: []byte(row[1]), View: true, Charset: row[2], Collation: row[3]}
	case kind == routing.KindEvent:
		d = program(row[1], row[3:])
		d.TimeZone = row[2]
	default:
		d = program(row[1], row[2:])
	}
	if len(d.Text) == 0 {
		return d, fmt.Errorf("%s %s: %w", kind, name, ErrHiddenBody)
	}
	return d, nil
}

func program(sqlMode string, rest []string) Definition {
	return Definition{Text: []byte(rest[0]), SQLMode: sqlMode, Charset: rest[1], Collation: rest[2], SchemaCollation: rest[3]}
}

// Settings returns the SET statement under which Text means what it did.
func (d Definition) Settings() string {
	set := "SET sql_mode = " + sqltext.String(d.SQLMode)
	if d.Charset != "" {
		set += ", character_set_client = " + sqltext.String(d.Charset) +
			", collation_connection = " + sqltext.String(d.Collation)
	}
	if d.TimeZone != "" {
		set += ", time_zone = " + sqltext.String(d.TimeZone)
	}
	return set
}

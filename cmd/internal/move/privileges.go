package move

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

var (
	// globalGrant matches the privileges that an account holds on everything.
	globalGrant = regexp.MustCompile(`^GRANT (.*) ON \*\.\* TO`)
	super       = regexp.MustCompile(`\b(ALL PRIVILEGES|SUPER)\b`)
	anyDefiner  = regexp.MustCompile(`\b(ALL PRIVILEGES|SUPER|SET_USER_ID|SET_ANY_DEFINER|SET USER)\b`)
)

// probes each need a privilege of the move, and fail with it too, as they name things that do not exist.
var probes = []string{
	"RENAME TABLE $ TO $",
	"CREATE VIEW $ AS SELECT * FROM $",
	"DROP PROCEDURE $",
	"DROP EVENT $",
	"CREATE TRIGGER $ BEFORE INSERT ON $ FOR EACH ROW DO 1",
}

// checkPrivileges finds beforehand what would stop the move halfway.
func (p *planner) checkPrivileges() error {
	if p.Empty() {
		return nil
	}
	schemas := map[string]bool{}
	for _, move := range p.moves {
		schemas[move.From.Target.Schema], schemas[move.To.Target.Schema] = true, true
	}
	for _, schema := range slices.Concat(slices.Sorted(maps.Keys(schemas)), p.OldSchemas) {
		for _, probe := range probes {
			_, err := p.query(strings.ReplaceAll(probe, "$", sqltext.Qualified(schema, journalSchema+"_probe")))
			if p.conn.Lost() {
				return err
			}
			if mysqlerr.HasCode(err, mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR,
				mysql.ER_PROCACCESS_DENIED_ERROR) {
				p.problem("the account needs all privileges on the schema %s", schema)
				return nil
			}
		}
	}
	if len(p.Definitions) == 0 {
		return nil
	}
	return p.checkCreating()
}

func (p *planner) checkCreating() error {
	grants, err := p.query("SHOW GRANTS")
	if err != nil {
		return err
	}
	var global string
	for _, grant := range grants {
		if match := globalGrant.FindStringSubmatch(grant[0]); match != nil {
			global += match[1] + ","
		}
	}
	if !anyDefiner.MatchString(global) {
		p.problem("views and programs keep their definers, for which the account needs SET_ANY_DEFINER, SET_USER_ID, " +
			"SET USER or SUPER")
	}

	strict, err := p.conn.Value(p.ctx, "SELECT @@log_bin AND NOT @@log_bin_trust_function_creators")
	if err != nil || strict != "1" {
		return err
	}
	unsafe, err := p.query("SELECT routine_schema, routine_name FROM information_schema.routines WHERE " +
		"routine_type = 'FUNCTION' AND is_deterministic = 'NO' " +
		"AND sql_data_access IN ('CONTAINS SQL', 'MODIFIES SQL DATA')")
	for _, d := range p.Definitions {
		isUnsafe := func(row []string) bool { return strings.EqualFold(row[0]+"."+row[1], d.From.String()) }
		needsSuper := d.Kind == routing.KindFunction || d.Kind == routing.KindTrigger
		if needsSuper && !super.MatchString(global) ||
			d.Kind == routing.KindFunction && slices.ContainsFunc(unsafe, isUnsafe) {
			p.problem("with its binary log on, the target would refuse the %s %s; "+
				"turn log_bin_trust_function_creators on "+
				"for the move", d.Kind, d.To)
		}
	}
	return err
}

package move

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Each listing gives an account, a schema, an object's kind and name, a privilege, and whether it may be passed on.
var grantListings = []string{
	"SELECT grantee, table_schema, '', '', privilege_type, is_grantable FROM information_schema.schema_privileges",
	"SELECT grantee, table_schema, 'TABLE', table_name, privilege_type, is_grantable " +
		"FROM information_schema.table_privileges",
	"SELECT grantee, table_schema, 'TABLE', table_name, " +
		"CONCAT(privilege_type, ' (`', REPLACE(column_name, '`', '``'), '`)'), " +
		"is_grantable FROM information_schema.column_privileges",
	routineGrants("Execute"), routineGrants("Alter Routine"),
}

func routineGrants(privilege string) string {
	return fmt.Sprintf("SELECT CONCAT('''', user, '''@''', host, ''''), db, routine_type, routine_name, UPPER('%s'), "+
		"IF(FIND_IN_SET('Grant', proc_priv), 'YES', 'NO') "+
		"FROM mysql.procs_priv WHERE FIND_IN_SET('%[1]s', proc_priv)", privilege)
}

// listGrants writes the GRANT statements that the new names need. A routine loses its grants even if it keeps its name.
func (p *planner) listGrants() error {
	if p.Empty() {
		return nil
	}
	successors := p.successors()
	privileges := map[string][]string{} // by the rest of the statement
	for _, listing := range grantListings {
		rows, err := p.query(listing)
		if mysqlerr.IsServerError(err) {
			p.note("the account cannot read every grant, so the list may be incomplete; grant it SELECT on mysql.*")
			break
		}
		if err != nil {
			return err
		}
		for _, row := range rows {
			on := routing.Name{Schema: strings.ReplaceAll(row[1], `\_`, "_"), Table: row[3]}
			for _, successor := range successors[row[2]+" "+strings.ToLower(on.String())] {
				rest := " ON " + successor + " TO " + account(row[0]) +
					map[string]string{"YES": " WITH GRANT OPTION"}[row[5]] + ";"
				privileges[rest] = append(privileges[rest], row[4])
			}
		}
	}
	for _, rest := range slices.Sorted(maps.Keys(privileges)) {
		p.Grants = append(p.Grants,
			"GRANT "+strings.Join(slices.Compact(slices.Sorted(slices.Values(privileges[rest]))), ", ")+rest)
	}
	return nil
}

// successors returns, for each old subject of a grant, the new ones as GRANT spells them.
func (p *planner) successors() map[string][]string {
	successors := map[string][]string{}
	add := func(kind string, from name, to string) {
		key := kind + " " + strings.ToLower(from.String())
		if !slices.Contains(successors[key], to) {
			successors[key] = append(successors[key], to)
		}
	}
	objects := slices.Clone(p.Tables)
	for _, d := range p.Definitions {
		objects = append(objects, d.object)
	}
	wide := map[string]bool{}
	for _, o := range objects {
		switch kind := strings.ToUpper(o.Kind.String()); {
		case o.Kind == routing.KindProcedure, o.Kind == routing.KindFunction:
			add(kind, o.From, kind+" "+quoted(o.To))
		case o.Kind == routing.KindTable && o.From != o.To:
			add(kind, o.From, quoted(o.To))
		}
		if o.From.Schema == o.To.Schema {
			continue
		}
		add("", name{Schema: o.From.Schema}, sqltext.Identifier(strings.ReplaceAll(o.To.Schema, "_", `\_`))+".*")
		if !wide[o.To.Schema] && p.router.Shared(o.Source.Schema, o.To.Schema) {
			wide[o.To.Schema] = true
			p.note("a grant on all of %s also covers the other sources that share it", o.To.Schema)
		}
	}
	return successors
}

// account quotes 'user'@'host', in which information_schema escapes nothing.
func account(grantee string) string {
	at := strings.LastIndex(grantee, "'@'")
	if at < 1 {
		return sqltext.Identifier(strings.Trim(grantee, "'"))
	}
	user, host := grantee[1:at], strings.TrimSuffix(grantee[at+3:], "'")
	if host == "" { // one of MariaDB's roles
		return sqltext.Identifier(user)
	}
	return sqltext.Identifier(user) + "@" + sqltext.Identifier(host)
}

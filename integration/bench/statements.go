package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// longForms are the statements that programs build by repeating an item, in which # is a number.
var longForms = []struct{ name, head, item, tail string }{
	{"rows with functions", "INSERT INTO t VALUES (0, NOW(), '')", ",(#, NOW(), 'some text')", ""},
	{"an IN list", "DELETE FROM t WHERE id IN (0", ",#", ")"},
	{"an IN list of calls", "DELETE FROM t WHERE id IN (0", ",UNHEX('#')", ")"},
	{"ORs of keys", "DELETE FROM t WHERE (a = 0 AND b = 0)", " OR (a = # AND b = 'x')", ""},
	{"ORs of qualified keys", "DELETE FROM t WHERE t.a=0", " OR t.a=#", ""},
	{"the shortest ORs", "DELETE FROM t WHERE t.a=0", " OR t.a=1", ""},
	{"a CASE", "UPDATE t SET a = CASE", " WHEN t.id = # THEN 'x'", " END"},
}

// longStatements measures the proxy's peak memory for each form. The target would need gigabytes to parse
// them, so each starts with a syntax error that only the target sees.
func longStatements(b *bench) {
	server := harness.Start(b.t, harness.MariaDB, harness.Options{Args: []string{"--max-allowed-packet=1G"}})
	server.Exec(b.t, "CREATE DATABASE "+targetSchema, "CREATE TABLE "+targetSchema+".sales_t (id INT)")
	for _, form := range longForms {
		proxy := harness.Serve(b.t, server.Endpoint, "", "--route", sourceSchema+".*="+targetSchema+".{schema}_{table}")
		conn := proxy.Connect(b.t, sourceSchema+"?maxAllowedPacket=0")
		conn.Exec("DELETE FROM t")
		var sql strings.Builder
		sql.WriteString("SET STATEMENT a = = 1 FOR " + form.head)
		before, after, numbered := strings.Cut(form.item, "#")
		for i := 0; sql.Len() < b.scaled(100e6); i++ {
			sql.WriteString(before)
			if numbered {
				sql.WriteString(strconv.Itoa(i) + after)
			}
		}
		sql.WriteString(form.tail)
		idle := b.resident(proxy.Process, now)
		harness.WantError(b.t, conn.Try(sql.String()), 1064, "near '= ")
		factor := (b.resident(proxy.Process, peak) - idle) / float64(sql.Len())
		b.verdict(fmt.Sprintf("Peak memory for %.0f MB of %s", float64(sql.Len())/1e6, form.name),
			fmt.Sprintf("%.2f× its size", factor), "≤ 3×", factor <= 3)
		proxy.Kill()
	}
}

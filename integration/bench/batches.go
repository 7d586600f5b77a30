package main

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const (
	batchRows    = 256
	batchWorkers = 4
	batchVariety = 16 // distinct batches for each worker
)

// batches sends BEGIN;…;COMMIT; packets as TiCDC's sink does: one statement for many rows, or one for each row.
func batches(b *bench) {
	server := b.startServer(harness.Options{})
	hops := b.hops(server)
	hops[1].Exec(b.t, "CREATE TABLE sales.orders (id BIGINT PRIMARY KEY, customer INT, total DECIMAL(10, 2), note VARCHAR(200))")
	b.load(hops[1], batchQueries(sourceSchema, replaceBatch)...)()

	for _, shape := range []struct {
		title      string
		statements int
		body       batchBody
	}{
		{"TiCDC batches, one REPLACE of 256 rows", 1, replaceBatch},
		{"TiCDC batches, 256 UPDATEs", batchRows, updateBatch},
	} {
		b.againstHAProxy(comparison{shape.title, "rows", b.rounds, hops, func(p path) turn {
			send := b.load(p, batchQueries(p.schema, shape.body)...)
			return func() sample {
				s := send()
				s.work *= batchRows
				s.statements *= shape.statements + 2
				return s
			}
		}})
	}
}

// batchBody writes version of the rows from firstID on.
type batchBody func(table string, firstID, version int) string

// batchQueries gives each worker rows of its own, so that none waits for another's locks.
func batchQueries(schema string, body batchBody) [][]string {
	queries := make([][]string, batchWorkers)
	for worker := range queries {
		for version := range batchVariety {
			queries[worker] = append(queries[worker], "BEGIN;"+body("`"+schema+"`.`orders`", worker*1_000_000, version)+"COMMIT;")
		}
	}
	return queries
}

func replaceBatch(table string, firstID, version int) string {
	rows := make([]string, batchRows)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d,%d,'%d.50','leave it at the door, it\\'s order %[1]d')", firstID+i, i, version)
	}
	return "REPLACE INTO " + table + " (`id`,`customer`,`total`,`note`) VALUES " + strings.Join(rows, ",") + ";"
}

func updateBatch(table string, firstID, version int) string {
	var text strings.Builder
	for i := range batchRows {
		fmt.Fprintf(&text, "UPDATE %s SET `id` = %d, `customer` = %d, `total` = '%d.25', `note` = 'changed order %[2]d' WHERE `id` = %[2]d LIMIT 1;",
			table, firstID+i, i, version)
	}
	return text.String()
}

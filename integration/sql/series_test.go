package sql

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// The table was loaded behind the proxy's back, so the ledger does not know it.
func TestARoutedTableHidesTheSequenceEnginesTable(t *testing.T) {
	server := harness.Shared(t, harness.MariaDB)
	server.Exec(t, "CREATE DATABASE archive", "CREATE TABLE archive.sales_seq_1_to_2 AS SELECT 9 AS seq")
	proxy := harness.Serve(t, server.Endpoint, "", "--route", "*.*=archive.{schema}_{table}")
	harness.Equal(t, proxy.Column(t, "SELECT seq FROM sales.seq_1_to_2"), []string{"9"})
	harness.Equal(t, proxy.Column(t, "SELECT seq FROM crm.seq_1_to_2"), []string{"1", "2"})
}

package rewrite_test

import (
	"testing"

	"github.com/tableroute/tableroute/rewrite"
)

func TestRestoringAQuerysColumnsAllocatesNothing(t *testing.T) {
	s := newRewriter(t, foldRules).NewSession("", nil)
	step, err := s.Query([]byte("SELECT o.id FROM sales.orders o"), false)
	if err != nil {
		t.Fatal(err)
	}
	sent := rewrite.Column{Schema: []byte("archive"), Table: []byte("o"), OriginalTable: []byte("sales_orders")}
	var column rewrite.Column
	allocations := testing.AllocsPerRun(10, func() {
		column = sent
		step.RestoreColumn(&column)
	})
	got := string(column.Schema) + "." + string(column.OriginalTable) + " " + string(column.Table)
	if got != "sales.orders o" || allocations != 0 || step.RestoresRows() {
		t.Errorf("got %q with %v allocations; restores rows: %v", got, allocations, step.RestoresRows())
	}
}

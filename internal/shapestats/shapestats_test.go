package shapestats

import (
	"fmt"
	"sync"
	"testing"
	"time"
)

func TestTheBusiestAndSlowestOutliveAFloodOfShapes(t *testing.T) {
	var table Table
	table.Record("slow", 2, true, 4*time.Second)
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for i := range 2 * Capacity {
				table.Record("busy", 2, false, time.Millisecond)
				table.Record(fmt.Sprint("once ", writer, i), 1, false, time.Millisecond)
			}
		})
	}
	writers.Wait()
	report := table.Report(10 * Capacity)
	if got := report.Busiest[0]; got.Shape != "busy" || got.Count != 16*Capacity {
		t.Errorf("the busiest is %+v", got)
	}
	want := Shape{Shape: "slow", Count: 2, Errors: 1, TotalSeconds: 4, MeanSeconds: 2, MaxSeconds: 2}
	if got := report.Slowest[0]; got != want {
		t.Errorf("the slowest is %+v, want %+v", got, want)
	}
	held := 0
	for range table.byShape.Range {
		held++
	}
	if held > Capacity || held != len(report.Busiest) {
		t.Errorf("the table holds %d shapes and reports %d", held, len(report.Busiest))
	}
}

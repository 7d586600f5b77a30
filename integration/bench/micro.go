package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// microTargets judge pairs of Go benchmarks: NAME/…/rewrite against NAME/…/parser, the TiDB parser's parse and Restore.
var microTargets = []struct {
	name           string
	speedUp        float64
	allocationFree bool
}{
	{"CachedUpdate", 25, true},
	{"BulkInsert", 60, false},
}

var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op.*\s(\d+) allocs/op`)

type microResult struct{ nanoseconds, allocations []float64 }

// micro runs the Go benchmarks of the hot path. The others take minutes; run those with go test -bench.
func micro(b *bench) {
	var names []string
	results := map[string]microResult{}
	for range b.fewer(40) {
		cmd := harness.Command(b.t, "go", "test", "-run=^$", "-bench=^Benchmark(CachedUpdate|BulkInsert|Route)$", "-benchmem", fmt.Sprint("-benchtime=", 5*b.duration), "./rewrite", "./routing")
		cmd.Dir = harness.Root(b.t)
		for _, match := range benchmarkLine.FindAllStringSubmatch(cmd.Output(), -1) {
			result, seen := results[match[1]]
			if !seen {
				names = append(names, match[1])
			}
			nanoseconds, _ := strconv.ParseFloat(match[2], 64)
			allocations, _ := strconv.ParseFloat(match[3], 64)
			results[match[1]] = microResult{append(result.nanoseconds, nanoseconds), append(result.allocations, allocations)}
		}
	}
	var rows [][]string
	for _, name := range names {
		rows = append(rows, []string{name, spread("%.0f ns", results[name].nanoseconds), fmt.Sprintf("%.0f", median(results[name].allocations))})
	}
	printTable("Go benchmarks", []string{"Benchmark", "Time", "Allocations"}, rows)
	b.judgeMicro(names, results)
}

func (b *bench) judgeMicro(names []string, results map[string]microResult) {
	for _, target := range microTargets {
		judged := false
		for _, name := range names {
			pair, isRewrite := strings.CutSuffix(name, "/rewrite")
			parser, paired := results[pair+"/parser"]
			if !isRewrite || !paired || !strings.HasPrefix(name, target.name) {
				continue
			}
			judged = true
			speedUp, allocations := median(parser.nanoseconds)/median(results[name].nanoseconds), median(results[name].allocations)
			goal := fmt.Sprintf("≥ %.0f×", target.speedUp)
			if target.allocationFree {
				goal += ", 0 allocations"
			}
			b.verdict(pair, fmt.Sprintf("%.0f× parse + Restore, %.0f allocations", speedUp, allocations), goal,
				speedUp >= target.speedUp && (allocations == 0 || !target.allocationFree))
		}
		if !judged {
			b.t.Errorf("no pair of benchmarks is named Benchmark%s/rewrite and Benchmark%[1]s/parser", target.name)
		}
	}
}

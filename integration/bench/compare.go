package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// sample is one run of one contender.
type sample struct {
	work       float64 // in the comparison's unit
	elapsed    time.Duration
	statements int
	p99        time.Duration // zero if the run is one long operation

	cpu time.Duration // filled in by compare
}

func (s sample) rate() float64 { return s.work / s.elapsed.Seconds() }

// series holds a contender's samples, by round.
type series []sample

func (s series) each(figure func(sample) float64) []float64 {
	figures := make([]float64, len(s))
	for i, one := range s {
		figures[i] = figure(one)
	}
	return figures
}

// over returns each round's throughput relative to another contender's in the same round.
func (s series) over(base series) []float64 {
	ratios := s.each(sample.rate)
	for i := range ratios {
		ratios[i] /= base[i].rate()
	}
	return ratios
}

// compare measures each path once a round and prints a table of unit per second, relative to the first path.
// Rounds run forwards and backwards in turn, so that a drift in the machine's speed favours nobody.
func (b *bench) compare(title, unit string, paths []path, measure func(path) sample) []series {
	results := make([]series, len(paths))
	for round := range b.rounds {
		for i := range paths {
			if round%2 == 1 {
				i = len(paths) - 1 - i
			}
			before := cpuTime(paths[i].process)
			s := measure(paths[i])
			s.cpu = cpuTime(paths[i].process) - before
			results[i] = append(results[i], s)
		}
	}
	var rows [][]string
	for i, s := range results {
		rows = append(rows, []string{
			paths[i].name,
			spread("%.0f", s.each(sample.rate)),
			spread("%.2f×", s.over(results[0])),
			spread("%.2f ms", s.each(func(s sample) float64 { return s.p99.Seconds() * 1e3 })),
			spread("%.1f µs", s.each(func(s sample) float64 { return s.cpu.Seconds() * 1e6 / float64(max(s.statements, 1)) })),
		})
	}
	printTable(title, []string{"Path", unit + "/s", "Against " + paths[0].name, "p99", "Proxy CPU per statement"}, rows)
	return results
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func spread(format string, figures []float64) string {
	middle := median(figures)
	if middle == 0 {
		return "–"
	}
	return fmt.Sprintf(format+" ±%.0f%%", middle, 50*(slices.Max(figures)-slices.Min(figures))/middle)
}

func printTable(title string, header []string, rows [][]string) {
	fmt.Printf("\n### %s\n\n| %s |\n|%s\n", title, strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// interval returns a 95% confidence interval for the median, which assumes no distribution: the number
// of figures below the true median is binomial.
// For eight figures or fewer it is their whole range, which for five or fewer is less sure.
func interval(figures []float64) (low, high float64) {
	sorted := slices.Sorted(slices.Values(figures))
	n := float64(len(sorted))
	outside := max(int(math.Round(n/2-0.98*math.Sqrt(n)))-1, 0)
	return sorted[outside], sorted[len(sorted)-1-outside]
}

// spread shows the median, and half of its interval.
func spread(format string, figures []float64) string {
	middle := median(figures)
	if middle == 0 {
		return "–"
	}
	low, high := interval(figures)
	if low == high { // a single round, or a path against itself
		return fmt.Sprintf(format, middle)
	}
	return fmt.Sprintf(format+" ±%.1f%%", middle, 50*(high-low)/middle)
}

func printTable(title string, header []string, rows [][]string) {
	fmt.Printf("\n### %s\n\n| %s |\n|%s\n", title, strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"
)

// sample is one turn of one contender.
type sample struct {
	work       float64 // in the comparison's unit
	elapsed    time.Duration
	statements int
	p99        time.Duration // zero if it is not measured

	// These are filled in by the comparison.
	cpu  time.Duration
	idle time.Duration // of all cores together
	wall time.Duration // of the whole turn, in which cpu and idle are taken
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

// idleShare is taken over all rounds, since idle time is counted too coarsely for one.
func (s series) idleShare() float64 {
	var idle, wall time.Duration
	for _, one := range s {
		idle, wall = idle+one.idle, wall+one.wall
	}
	return idle.Seconds() / wall.Seconds() / float64(runtime.NumCPU())
}

// turn does a contender's work for one round.
type turn func() sample

// comparison is work that several paths do by turns. A shared machine's speed drifts from second
// to second, so many short turns tell far more than a few long ones of the same total length.
type comparison struct {
	title, unit string
	rounds      int
	paths       []path
	start       func(path) turn // called once for each path, before the first round
}

// whole makes each turn a run of its own, for work that cannot be paused.
func whole(run func(path) sample) func(path) turn {
	return func(p path) turn { return func() sample { return run(p) } }
}

// run prints a table of unit per second, relative to the first path. Each round has a new
// order, so that no path always follows the same one.
func (c comparison) run() []series {
	turns := make([]turn, len(c.paths))
	for i, p := range c.paths {
		turns[i] = c.start(p)
	}
	results := make([]series, len(c.paths))
	random := rand.New(rand.NewPCG(1, 2))
	for range c.rounds {
		for _, i := range random.Perm(len(c.paths)) {
			cpu, idle, start := c.paths[i].cpu(), idleTime(), time.Now()
			s := turns[i]()
			s.cpu, s.idle, s.wall = c.paths[i].cpu()-cpu, idleTime()-idle, time.Since(start)
			results[i] = append(results[i], s)
		}
	}
	c.print(results)
	return results
}

func (c comparison) print(results []series) {
	var rows [][]string
	for i, s := range results {
		rows = append(rows, []string{
			c.paths[i].name,
			spread("%.0f", s.each(sample.rate)),
			spread("%.2f×", s.over(results[0])),
			spread("%.2f ms", s.each(func(s sample) float64 { return s.p99.Seconds() * 1e3 })),
			spread("%.1f µs", s.each(func(s sample) float64 { return s.cpu.Seconds() * 1e6 / float64(max(s.statements, 1)) })),
			fmt.Sprintf("%.0f%%", 100*s.idleShare()),
		})
	}
	printTable(c.title, []string{"Path", c.unit + "/s", "Against " + c.paths[0].name, "p99", "Proxy CPU per statement", "Machine idle"}, rows)
}

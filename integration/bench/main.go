// Command bench measures tableroute on a scratch MySQL server and prints Markdown.
//
// To add a scenario, write one file with a func(*bench) and list it in scenarios.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

type scenario struct {
	name string
	run  func(*bench)
}

var scenarios = []scenario{
	{"sysbench", sysbench},
	{"selects", selects},
	{"tls", overTLS},
	{"connect", connect},
	{"neighbour", neighbour},
	{"batches", batches},
	{"restore", restore},
	{"result", largeResult},
	{"tables", manyTables},
	{"catalog", catalogLookUps},
	{"sources", manySources},
	{"statements", longStatements},
	{"shadow", shadowCost},
	{"replay", replaySpeed},
	{"capture", captureCost},
	{"memory", memory},
	{"debezium", debezium},
	{"kafka", kafka},
	{"merge", merge},
	{"history", history},
	{"relay", relay},
	{"follow", followBacklog},
	{"copy", followCopy},
	{"follow-memory", followMemory},
	{"verify", verify},
	{"micro", micro},
}

// settings are the command's flags.
type settings struct {
	rounds   int
	duration time.Duration // of one timed turn
	scale    float64
	match    *regexp.Regexp // selects among sysbench's comparisons
}

func main() {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	var s settings
	only := flag.String("only", strings.Join(names, ","), "the `scenarios` to run")
	flag.IntVar(&s.rounds, "rounds", 200, "turns of each contender; work that cannot be paused gets fewer")
	flag.DurationVar(&s.duration, "duration", 50*time.Millisecond, "length of each timed turn")
	flag.Float64Var(&s.scale, "scale", 1, "factor for sizes and counts; the targets are stated for 1")
	s.match = regexp.MustCompile("")
	flag.Func("match", "run only the sysbench comparisons whose title matches `regexp`", func(text string) (err error) {
		s.match, err = regexp.Compile(text)
		return err
	})
	flag.Parse()

	chosen := strings.Split(*only, ",")
	unknown := func(name string) bool { return !slices.Contains(names, name) }
	if slices.ContainsFunc(chosen, unknown) || flag.NArg() > 0 || s.rounds < 1 || s.scale <= 0 || s.duration <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	harness.Main(func() int { return run(s, chosen) })
}

// run exits with 1 if a scenario broke. A missed target is a figure, not a failure.
func run(s settings, chosen []string) (code int) {
	fmt.Printf("%s/%s, %d cores, %s, %s; %d rounds, %v each if timed, scale %g.\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), harness.MySQL, s.rounds, s.duration, s.scale)
	fmt.Println("Figures are medians, ± half of their 95% confidence interval. A ratio is the median of each round's own ratio.")
	var verdicts [][]string
	for _, scenario := range scenarios {
		if !slices.Contains(chosen, scenario.name) {
			continue
		}
		start := time.Now()
		code |= harness.Program(func(t harness.T) { scenario.run(&bench{t: t, settings: s, verdicts: &verdicts}) })
		fmt.Fprintf(os.Stderr, "(%s took %v)\n", scenario.name, time.Since(start).Round(time.Second))
	}
	printTable("Targets", []string{"Measure", "Figure", "Target", "Verdict"}, verdicts)
	return code
}

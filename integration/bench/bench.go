package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// Every path reaches the same tables: tableroute's clients call their schema sales, and the others archive.
const (
	sourceSchema = "sales"
	targetSchema = "archive"
	route        = sourceSchema + ".*=" + targetSchema + ".{table}"
)

// bench is one scenario's run. What it starts is stopped when the scenario returns.
type bench struct {
	settings
	t           harness.T
	verdicts    *[][]string
	sysbenchDir string // where sysbench runs; "" is here
}

// path is one way to the server, and a contender in a comparison.
type path struct {
	harness.Endpoint
	name    string
	schema  string
	process *harness.Process // whose CPU time is charged to the path; may be nil
}

// cpu returns the time that the path's proxy has used.
func (p path) cpu() time.Duration { return cpuTime(p.process) }

// scaled applies -scale to a size or count.
func (b *bench) scaled(n int) int { return max(int(float64(n)*b.scale), 1) }

// fewer returns the number of rounds for work whose turns are so many times longer than the usual ones.
func (b *bench) fewer(times int) int { return (b.rounds + times - 1) / times }

// startServer starts MySQL with an empty target schema, sized so that storage is not what is measured.
func (b *bench) startServer(options harness.Options) *harness.Server {
	options.Args = append([]string{
		"--innodb-buffer-pool-size=4G", "--innodb-redo-log-capacity=1G", "--innodb-file-per-table=0", "--max-connections=5000",
		"--table-open-cache=20000", "--table-definition-cache=20000", "--table-open-cache-instances=1",
		"--max-prepared-stmt-count=100000",
	}, options.Args...)
	server := harness.Start(b.t, harness.MySQL, options)
	server.Exec(b.t, "CREATE DATABASE "+targetSchema)
	return server
}

// tableroute starts a proxy with the usual route. args are further flags.
func (b *bench) tableroute(server *harness.Server, args ...string) path {
	proxy := harness.Serve(b.t, server.Endpoint, "", append([]string{"--route", route}, args...)...)
	return path{Endpoint: proxy.Endpoint, name: "tableroute", schema: sourceSchema, process: proxy.Process}
}

const haproxyConfig = `global
	maxconn 1000
defaults
	mode tcp
	timeout connect 10s
	timeout client 10m
	timeout server 10m
listen mysql
	bind %s
	server target %s
`

// haproxy starts a plain TCP hop.
func (b *bench) haproxy(server *harness.Server) path {
	endpoint := server.Endpoint
	endpoint.Addr = harness.FreeAddr(b.t)
	config := harness.File(b.t, "haproxy.cfg", fmt.Sprintf(haproxyConfig, endpoint.Addr, server.Addr))
	process := harness.Command(b.t, harness.Tool(b.t, "haproxy"), "-db", "-f", config).Start()
	process.WaitForListener(b.t, endpoint.Addr)
	return path{Endpoint: endpoint, name: "HAProxy", schema: targetSchema, process: process}
}

func (p path) named(name string) path {
	p.name = name
	return p
}

// hops returns the contenders of againstHAProxy. The second HAProxy is the A/A control: its distance from the first is noise.
func (b *bench) hops(server *harness.Server) []path {
	return []path{
		b.haproxy(server),
		b.tableroute(server),
		b.haproxy(server).named("HAProxy again (A/A)"),
		{Endpoint: server.Endpoint, name: "direct", schema: targetSchema},
	}
}

// apart gives each path that does not rename a schema of its own, for work that holds locks between turns.
func (b *bench) apart(server *harness.Server, paths []path) []path {
	for i := range paths {
		if paths[i].schema == targetSchema {
			paths[i].schema += strconv.Itoa(i)
			server.Exec(b.t, "CREATE DATABASE "+paths[i].schema)
		}
	}
	return paths
}

// againstHAProxy runs a comparison of hops and judges tableroute's throughput.
func (b *bench) againstHAProxy(c comparison) { b.judge(c, 0.95) }

// judge runs a comparison whose first three paths are the baseline, the contender and the baseline again.
// A target of 1 asks for a tie, so it is met if it lies within the confidence interval.
func (b *bench) judge(c comparison, target float64) {
	results := c.run()
	ratios, control := results[1].over(results[0]), results[2].over(results[0])
	figure := fmt.Sprintf("%s (A/A %s)", spread("%.2f× "+c.paths[0].name, ratios), spread("%.2f×", control))
	_, high := interval(ratios)
	b.verdict(c.title, figure, fmt.Sprintf("≥ %g×", target), median(ratios) >= target || target == 1 && high >= 1)
}

// judgeLatency is judge for the 99th percentile, where less is better.
func (b *bench) judgeLatency(c comparison, limit float64) {
	results := c.run()
	over := func(s series) []float64 {
		ratios := make([]float64, len(s))
		for i := range s {
			ratios[i] = s[i].p99.Seconds() / results[0][i].p99.Seconds()
		}
		return ratios
	}
	ratios, control := over(results[1]), over(results[2])
	figure := fmt.Sprintf("%s (A/A %s)", spread("%.2f× "+c.paths[0].name, ratios), spread("%.2f×", control))
	b.verdict("p99: "+c.title, figure, fmt.Sprintf("≤ %g×", limit), median(ratios) <= limit)
}

// verdict adds a line to the closing table.
func (b *bench) verdict(measure, figure, target string, met bool) {
	word := "**missed**"
	if met {
		word = "met"
	}
	*b.verdicts = append(*b.verdicts, []string{measure, figure, target, word})
}

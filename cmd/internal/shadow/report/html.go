package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
)

// htmlShapes bounds the shapes of each list that get a card. The closing table has all.
const htmlShapes = 50

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"number": number, "plural": plural, "duration": duration, "plot": plotOf, "join": strings.Join,
	"doubts": func() []Doubt { return Doubts },
	"first":  func(shapes []Shape) []Shape { return shapes[:min(len(shapes), htmlShapes)] },
	"beyond": func(shapes []Shape) int { return max(0, len(shapes)-htmlShapes) },
}).Parse(pageSource))

// WriteHTML writes the document as one page, which has no script and loads nothing.
func (d *Document) WriteHTML(w io.Writer) error { return page.Execute(w, d) }

// The plot's size, in the units of its viewBox.
const (
	plotWidth  = 400
	plotHeight = 84
	// bucketsPerBar makes a bar half a doubling wide.
	bucketsPerBar = bucketsPerDoubling / 2
)

// plot shows both sides' latencies over a logarithmic axis.
type plot struct {
	Target, Shadow string // SVG paths
	Ticks          []tick
}

type tick struct {
	X     int
	Label string
}

func plotOf(t Tally) plot {
	first, last := math.MaxInt, 0
	for _, buckets := range []map[int]uint64{t.Target.Buckets, t.Shadow.Buckets} {
		for bucket := range buckets {
			first, last = min(first, bucket/bucketsPerBar), max(last, bucket/bucketsPerBar)
		}
	}
	if first > last {
		return plot{}
	}
	// A margin on each side, and no less than two powers of ten.
	const minBars = 14
	margin := max(1, (minBars-(last-first))/2)
	first, last = first-margin, last+margin
	bars := func(l Latency) []uint64 {
		counts := make([]uint64, last-first+1)
		for bucket, n := range l.Buckets {
			counts[bucket/bucketsPerBar-first] += n
		}
		return counts
	}
	target, shadow := bars(t.Target), bars(t.Shadow)
	highest := max(slices.Max(target), slices.Max(shadow))
	p := plot{Target: outline(target, highest), Shadow: outline(shadow, highest)}
	for seconds := 1e-5; seconds < 1e4; seconds *= 10 {
		x := int(plotWidth * (float64(bucketOf(seconds))/bucketsPerBar - float64(first)) / float64(len(target)))
		if x > 20 && x < plotWidth-20 {
			p.Ticks = append(p.Ticks, tick{x, tickLabel(seconds)})
		}
	}
	return p
}

func tickLabel(seconds float64) string {
	if seconds < 0.5 {
		return fmt.Sprintf("%.3g ms", seconds*1000)
	}
	return fmt.Sprintf("%.4g s", seconds)
}

// outline draws bars as one stepped shape.
func outline(bars []uint64, highest uint64) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", plotHeight)
	for i, n := range bars {
		height := float64(n) / float64(highest) * (plotHeight - 4)
		if n > 0 {
			height = max(height, 1.5)
		}
		fmt.Fprintf(&path, "V%.1fH%.1f", plotHeight-height, float64((i+1)*plotWidth)/float64(len(bars)))
	}
	return path.String()
}

package report

import (
	"maps"
	"math"
	"slices"
	"time"
)

// bucketsPerDoubling keeps a percentile within 4% of the truth.
const bucketsPerDoubling = 8

// Latency is how long some statements took, in seconds.
type Latency struct {
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	// Buckets counts the statements that took about bucketSeconds of each key.
	Buckets map[int]uint64 `json:"buckets,omitempty"`
}

func bucketOf(seconds float64) int {
	return int(math.Round(bucketsPerDoubling * math.Log2(max(seconds*1e6, 1))))
}

func bucketSeconds(bucket int) float64 { return math.Exp2(float64(bucket)/bucketsPerDoubling) / 1e6 }

// add takes the count-th statement.
func (l *Latency) add(elapsed time.Duration, count uint64) {
	seconds := elapsed.Seconds()
	l.Mean += (seconds - l.Mean) / float64(count)
	l.Max = max(l.Max, seconds)
	if l.Buckets == nil {
		l.Buckets = map[int]uint64{}
	}
	l.Buckets[bucketOf(seconds)]++
}

// finished returns a copy with its percentiles.
func (l Latency) finished() Latency {
	l.Buckets = maps.Clone(l.Buckets)
	buckets := slices.Sorted(maps.Keys(l.Buckets))
	var count uint64
	for _, n := range l.Buckets {
		count += n
	}
	percentile := func(share float64) float64 {
		var seen uint64
		for _, bucket := range buckets {
			seen += l.Buckets[bucket]
			if float64(seen) >= share*float64(count) {
				return min(bucketSeconds(bucket), l.Max)
			}
		}
		return 0
	}
	l.P50, l.P95, l.P99 = percentile(0.50), percentile(0.95), percentile(0.99)
	return l
}

package verify

import (
	"slices"
	"strconv"
	"strings"
)

// gtids is a set of transactions of either kind of server. Unlike the sets of go-mysql, it can be compared with that
// of a replica that was not given the source's whole history.
type gtids struct {
	runs    map[string][]run // in order, by MySQL's UUID and tag, or MariaDB's domain
	writers []string         // each UUID, or each domain with its last server
}

type run struct{ first, last uint64 }

// parseGTIDs reads a set as a server prints it.
func parseGTIDs(text string) gtids {
	g := gtids{runs: map[string][]run{}}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		uuid, intervals, isMySQL := strings.Cut(item, ":")
		if !isMySQL {
			domain, rest, _ := strings.Cut(item, "-")
			server, sequence, _ := strings.Cut(rest, "-")
			g.runs[domain], g.writers = []run{{1, unsigned(sequence)}}, append(g.writers, domain+"-"+server)
			continue
		}
		g.writers = append(g.writers, uuid)
		series := uuid
		for interval := range strings.SplitSeq(intervals, ":") {
			first, last, _ := strings.Cut(interval, "-")
			if unsigned(first) == 0 {
				series = uuid + ":" + interval // a tag
				continue
			}
			g.runs[series] = append(g.runs[series], run{unsigned(first), max(unsigned(first), unsigned(last))})
		}
	}
	return g
}

// unsigned returns 0 for what is no number.
func unsigned(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

// related reports whether the sets have transactions from the same server.
func (g gtids) related(other gtids) bool {
	return slices.ContainsFunc(g.writers, func(writer string) bool { return slices.Contains(other.writers, writer) })
}

// covers reports whether g has all of other. With sinceStart, what came before g's first of each series is excused.
func (g gtids) covers(other gtids, sinceStart bool) bool {
	for series, wanted := range other.runs {
		have := g.runs[series]
		for _, w := range wanted {
			if sinceStart {
				if len(have) == 0 || w.last < have[0].first {
					continue
				}
				w.first = max(w.first, have[0].first)
			}
			if !slices.ContainsFunc(have, func(h run) bool { return h.first <= w.first && w.last <= h.last }) {
				return false
			}
		}
	}
	return true
}

package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/words"
	"github.com/tableroute/tableroute/internal/shapestats"
)

// shownBusy keeps the list of busy connections within the screen.
const shownBusy = 10

// screen collects tables, each with columns of its own.
type screen struct {
	text  strings.Builder
	width int
}

// table adds rows under a heading, if there are any.
func (s *screen) table(heading string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, heading)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = words.Printable(cell)
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A builder does not fail.
	s.text.WriteByte('\n')
	for line := range strings.Lines(aligned.String()) {
		if runes := []rune(line); len(runes) > s.width+1 {
			line = string(runes[:s.width-1]) + "…\n"
		}
		s.text.WriteString(line)
	}
}

// line adds a sentence, which is never cut.
func (s *screen) line(format string, args ...any) {
	s.text.WriteString(words.Printable(fmt.Sprintf(format, args...)) + "\n")
}

// Text returns the status for a screen that is width characters wide.
func (s Status) Text(width int) string {
	out := &screen{width: max(width, 40)}
	headline := "Ready"
	if s.NotReady != "" {
		headline = "NOT READY"
	}
	if s.UptimeSeconds > 0 {
		headline += ", up " + duration(s.UptimeSeconds)
	}
	if s.Proxy != nil {
		headline += fmt.Sprintf(", %s, %d busy", words.Count(s.Proxy.Connections, "connection"), len(s.Proxy.Busy))
	}
	out.line("%s", headline)
	if s.NotReady != "" && len(s.Origins) == 0 { // An origin's error is shown with it.
		out.line("%s", s.NotReady)
	}
	if s.ReloadFailed {
		out.line("The last reload was refused; the log says why.")
	}
	if s.LostLogLines > 0 {
		out.line("%.0f log lines were lost.", s.LostLogLines)
	}
	if s.Shadow != nil {
		out.line("Shadow: %s. %s", s.Shadow.Verdict, s.Shadow.Summary)
		if s.Shadow.BehindSeconds > 0 {
			out.line("The shadow is %s behind.", duration(s.Shadow.BehindSeconds))
		}
	}
	if s.Proxy != nil {
		s.Proxy.write(out)
	}

	var rows [][]string
	for _, o := range s.Origins {
		rows = append(rows, []string{
			cmp.Or(o.Origin, "-"), o.State, duration(o.LagSeconds), fmt.Sprint(o.Backlog), number(o.RowsPerSecond),
			number(o.TransactionsPerSecond), fmt.Sprint(o.Rows), o.Position,
		})
	}
	out.table("ORIGIN\tSTATE\tLAG\tBACKLOG\tROWS/S\tTRANSACTIONS/S\tROWS\tPOSITION", rows)
	for _, o := range s.Origins {
		if o.Conflicts+o.Reconnects > 0 {
			out.line("%s: %s, %s to the target", cmp.Or(o.Origin, "so far"),
				words.Count(int64(o.Conflicts), "conflict"),
				words.Count(int64(o.Reconnects), "reconnect"))
		}
		if o.Error != "" {
			out.line("%s: %s", cmp.Or(o.Origin, "error"), o.Error)
		}
	}
	return out.text.String()
}

func (p *Proxy) write(out *screen) {
	var statements, refusals, streams, busy [][]string
	for _, kind := range slices.Sorted(maps.Keys(p.Statements)) {
		all, failed := p.Statements[kind], p.Errors[kind]
		statements = append(statements, []string{kind, number(all.PerSecond), number(all.Total), number(failed.Total)})
	}
	for _, cause := range slices.Sorted(maps.Keys(p.Refusals)) {
		refusals = append(refusals,
			[]string{cause, number(p.Refusals[cause].PerSecond), number(p.Refusals[cause].Total)})
	}
	for _, s := range p.Streams {
		position := fmt.Sprintf("%s:%d", s.File, s.Position)
		streams = append(streams, []string{fmt.Sprint(s.ServerID), duration(s.LagSeconds), position, s.GTID})
	}
	for _, c := range p.Busy[:min(len(p.Busy), shownBusy)] {
		busy = append(busy, []string{fmt.Sprint(c.ConnectionID), c.User, duration(c.Seconds), c.Shape})
	}
	out.table("REPLICA\tLAG\tPOSITION\tGTID", streams)
	if p.Events.Total > 0 {
		out.table("EVENTS\tPER SECOND\tTOTAL", [][]string{{"read", number(p.Events.PerSecond), number(p.Events.Total)}})
	}
	out.table("STATEMENTS\tPER SECOND\tTOTAL\tERRORS", statements)
	out.table("REFUSALS\tPER SECOND\tTOTAL", refusals)
	out.table("COUNT\tMEAN\tMAX\tBUSIEST SHAPES", shapeRows(p.Busiest))
	out.table("COUNT\tMEAN\tMAX\tSLOWEST SHAPES", shapeRows(p.Slowest))
	out.table("CONNECTION\tUSER\tFOR\tRUNNING", busy)
}

func shapeRows(shapes []shapestats.Shape) (rows [][]string) {
	for _, s := range shapes {
		rows = append(rows, []string{fmt.Sprint(s.Count), duration(s.MeanSeconds), duration(s.MaxSeconds), s.Shape})
	}
	return rows
}

func number(n float64) string { return fmt.Sprintf("%.0f", n) }

// duration keeps about three digits.
func duration(seconds float64) string {
	d, unit := time.Duration(seconds*float64(time.Second)), time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}

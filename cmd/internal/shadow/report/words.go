package report

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/mysql"
)

func number(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func plural(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// duration shows two or three digits.
func duration(seconds float64) string {
	value, unit := seconds, "s"
	switch {
	case seconds >= 2*3600:
		value, unit = seconds/3600, "h"
	case seconds >= 600:
		value, unit = seconds/60, "min"
	case seconds < 0.9995:
		value, unit = seconds*1000, "ms"
	}
	decimals := 0
	switch {
	case value < 0.995:
		decimals = 2
	case value < 9.95:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + " " + unit
}

// Ratio says how many times the target's median the shadow's is.
func (t Tally) Ratio() string {
	if t.Target.P50 == 0 {
		return "–"
	}
	return fmt.Sprintf("%.1f×", t.Shadow.P50/t.Target.P50)
}

// Label names the difference for people.
func (d Difference) Label() string {
	return map[Difference]string{
		Unknown: "outcome unknown", Refused: "refused", Timeout: "timed out", ErrorNumber: "error",
		AffectedRows: "rows affected", InsertID: "insert id", Results: "other rows", Order: "other order",
	}[d]
}

// Label says for people why a statement is inconclusive.
func (d Doubt) Label() string {
	return map[Doubt]string{
		Concurrent: "another client was writing the same rows",
		Chance:     "the statement depends on chance or the clock",
		Ties:       "SQL leaves the choice or order of the rows open",
		Inherited:  "an earlier write of the rows could not be repeated exactly",
	}[d]
}

// Kinds lists the ways in which statements differed, the gravest first.
func (t Tally) Kinds() []Difference {
	return slices.DeleteFunc(slices.Clone(Differences), func(d Difference) bool { return t.Differences[d] == 0 })
}

// Describe says what each side did.
func (s *Sample) Describe() string {
	target, shadow := s.Target, s.Shadow
	columns := ""
	if len(s.Columns) > 0 {
		columns = " of " + strings.Join(s.Columns, ", ")
	}
	switch s.Difference {
	case Unknown:
		return "The client's connection ended before the target answered. It was taken as not done."
	case Refused:
		return "It was not sent to the shadow: " + shadow.Refusal
	case Timeout:
		return fmt.Sprintf("The shadow did not answer in time. The target %s.", ending(target.Error))
	case ErrorNumber:
		return fmt.Sprintf("The target %s; the shadow %s.", ending(target.Error), ending(shadow.Error))
	case AffectedRows:
		return fmt.Sprintf("The target changed %s, and the shadow %s.",
			plural(target.AffectedRows, "row"), number(shadow.AffectedRows))
	case InsertID:
		return "The shadow generated another AUTO_INCREMENT value."
	case Order:
		return fmt.Sprintf("Both gave %s, in another order%s.", plural(target.Rows, "row"), columns)
	}
	if target.Rows != shadow.Rows {
		return fmt.Sprintf("The target gave %s, and the shadow %s.", plural(target.Rows, "row"), number(shadow.Rows))
	}
	return fmt.Sprintf("Both gave %s, with other values%s.", plural(target.Rows, "row"), columns)
}

var blank = regexp.MustCompile(`%[-.\d]*[a-zA-Z]`)

// ending gives an error's stock wording, since the server's own message may hold values.
func ending(code uint16) string {
	if code == 0 {
		return "succeeded"
	}
	known := mysql.MySQLErrName[code]
	if known == nil {
		return fmt.Sprint("gave error ", code)
	}
	return fmt.Sprintf("gave error %d (%s)", code, strings.TrimSuffix(blank.ReplaceAllString(known.Raw, "…"), "."))
}

// LeftOut says how many statements were not replayed, and why, or is empty.
func (d *Document) LeftOut() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(d.Skipped)) {
		if n := d.Skipped[reason]; n > 0 {
			parts = append(parts, number(n)+" "+reason)
		}
	}
	return strings.Join(parts, ", ")
}

// Period says when the traffic ran, or is empty.
func (d *Document) Period() string {
	if d.From.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s of traffic from %s",
		duration(d.Until.Sub(d.From).Seconds()), d.From.UTC().Format("2006-01-02 15:04 UTC"))
}

package column

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tableroute/tableroute/internal/jsonspan"
)

const (
	secondsPerDay = 24 * 60 * 60
	longestTime   = 839*time.Hour - time.Microsecond
)

// year refuses two-digit years, to which the server would add a century.
func year(_ *Column, v jsonspan.Value, _ Encoding) (Datum, error) {
	n, err := wholeNumber(v)
	if n == 1900 { // no YEAR holds it: the connector adds 1900 to the binary log's byte, also for 0000
		n = 0
	}
	if err == nil && n != 0 && (n < 1901 || n > 2155) {
		err = errRange
	}
	return Datum{Integer, strconv.AppendInt(nil, n, 10)}, err
}

func date(_ *Column, v jsonspan.Value, e Encoding) (Datum, error) {
	if e.temporal() && !e.encodedAs("Date") {
		return Datum{}, otherType(e)
	}
	if v.Kind() == jsonspan.String {
		day, err := parseISO(v, time.DateOnly+"Z", time.DateOnly)
		if err != nil {
			return Datum{}, err
		}
		return calendar(day, time.DateOnly)
	}
	days, err := wholeNumber(v)
	if err != nil {
		return Datum{}, err
	}
	if days != int64(int32(days)) {
		return Datum{}, errRange
	}
	return calendar(time.Unix(days*secondsPerDay, 0), time.DateOnly)
}

func instant(c *Column, v jsonspan.Value, e Encoding) (Datum, error) {
	if e.temporal() && !e.encodedAs("Timestamp") {
		return Datum{}, otherType(e)
	}
	t, err := parseInstant(c, v, e)
	switch {
	case err != nil:
		return Datum{}, err
	case !c.keeps(time.Duration(t.Nanosecond())):
		return Datum{}, errRounded
	case c.base == "timestamp" && t.Equal(time.Unix(0, 0)):
		// The epoch is how both the server and the connector hold the zero timestamp.
		return Datum{Temporal, []byte("0000-00-00 00:00:00")}, nil
	}
	return calendar(t, "2006-01-02 15:04:05.999999")
}

func parseInstant(c *Column, v jsonspan.Value, e Encoding) (time.Time, error) {
	if v.Kind() == jsonspan.String {
		layouts := []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00"}
		if c.base == "datetime" { // a timestamp without its zone would be a guess
			layouts = append(layouts, "2006-01-02T15:04:05", time.DateTime)
		}
		return parseISO(v, layouts...)
	}
	if c.base == "timestamp" && !e.temporal() {
		return time.Time{}, expected("an ISO 8601 string", v)
	}
	n, err := wholeNumber(v)
	unit := e.unit(c.adaptiveUnit())
	perSecond := int64(time.Second / unit)
	return time.Unix(n/perSecond, n%perSecond*int64(unit)), err
}

func duration(c *Column, v jsonspan.Value, e Encoding) (Datum, error) {
	if e.temporal() && !e.encodedAs("Time") {
		return Datum{}, otherType(e)
	}
	d, err := parseDuration(c, v, e)
	if err != nil {
		return Datum{}, err
	}
	if !c.keeps(d) {
		return Datum{}, errRounded
	}
	sign := ""
	if d < 0 {
		sign, d = "-", -d
	}
	return Datum{Temporal, fmt.Appendf(nil, "%s%02d:%02d:%02d.%06d",
		sign, d/time.Hour, d/time.Minute%60, d/time.Second%60, d%time.Second/time.Microsecond)}, nil
}

func parseDuration(c *Column, v jsonspan.Value, e Encoding) (time.Duration, error) {
	if v.Kind() == jsonspan.String {
		t, err := parseISO(v, time.TimeOnly+"Z", time.TimeOnly)
		return t.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)), err
	}
	unit := time.Microsecond
	if e.modes.Time == "adaptive" {
		unit = c.adaptiveUnit()
	}
	unit = e.unit(unit)
	n, err := wholeNumber(v)
	if limit := int64(longestTime / unit); n < -limit || n > limit {
		return 0, errRange
	}
	return time.Duration(n) * unit, err
}

func (c *Column) adaptiveUnit() time.Duration {
	if c.size <= 3 {
		return time.Millisecond
	}
	return time.Microsecond
}

// keeps reports whether the column is precise enough; the server would round in silence.
func (c *Column) keeps(d time.Duration) bool {
	step := time.Second
	for range min(c.size, 6) {
		step /= 10
	}
	return d%step == 0
}

func parseISO(v jsonspan.Value, layouts ...string) (time.Time, error) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, string(v.Text())); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("the string is not in the ISO 8601 form " + strings.TrimSuffix(layouts[0], "07:00"))
}

func calendar(t time.Time, layout string) (Datum, error) {
	t = t.UTC()
	if t.Year() < 0 || t.Year() > 9999 {
		return Datum{}, errRange
	}
	return Datum{Temporal, t.AppendFormat(make([]byte, 0, len(layout)), layout)}, nil
}

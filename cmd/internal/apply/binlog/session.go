package binlog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/dump"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// sessions works out the settings under which a logged statement means on the target what it did on the source.
type sessions struct {
	origin *sourcedef.Origin
	target inspect.Query
	source *sqlconn.Conn // nil until it is needed
}

func (s *sessions) close() {
	if s.source != nil {
		s.source.Close()
	}
}

func (s *sessions) settings(ctx context.Context, q dump.Query) ([]string, error) {
	pair := s.origin.Pair
	settings := slices.Concat(
		[]string{pair.SQLMode(q.SQLMode), fmt.Sprintf("foreign_key_checks=%t", !q.NoForeignKeyChecks)},
		pair.Charsets(q.Client, q.Connection, q.Server))
	if q.AutoIncrement > 1 || q.AutoIncrementAt > 1 {
		settings = append(settings, fmt.Sprintf("auto_increment_increment=%d", q.AutoIncrement),
			fmt.Sprintf("auto_increment_offset=%d", q.AutoIncrementAt))
	}
	if pair.Source.IsMariaDB() && pair.Target.IsMariaDB() {
		settings = append(settings, fmt.Sprintf("check_constraint_checks=%t", !q.NoConstraintChecks),
			fmt.Sprintf("sql_if_exists=%t", q.IfExists))
	}
	if q.TimeZone == "" {
		return settings, nil
	}
	zone, err := s.timeZone(ctx, q)
	return append(settings, "time_zone="+sqltext.String(zone)), err
}

// definitionSettings are those that only DDL needs, and that a server does not take in a transaction.
func (s *sessions) definitionSettings(q dump.Query) []string {
	pair := s.origin.Pair
	explicit := !q.ImplicitTimestamps && (q.ExplicitTimestamps || !pair.Source.IsMariaDB())
	return slices.Concat(pair.ExplicitTimestamps(explicit), pair.Lenient())
}

// timeZone returns the statement's zone if the target knows it, and otherwise that zone's offset at the time.
func (s *sessions) timeZone(ctx context.Context, q dump.Query) (string, error) {
	zone := sqltext.String(q.TimeZone)
	if !strings.EqualFold(q.TimeZone, "SYSTEM") {
		known, err := s.target("SELECT CONVERT_TZ(NOW(), '+00:00', " + zone + ") IS NOT NULL")
		if err != nil || known[0][0] == "1" {
			return q.TimeZone, err
		}
	}
	if s.source == nil {
		conn, err := sqlconn.Open(ctx, s.origin.Source, sqlconn.Options{Settings: "wait_timeout = 2147483"})
		if err != nil {
			return "", err
		}
		s.source = conn
	}
	offset, err := s.source.Value(ctx, fmt.Sprintf("SELECT TIMESTAMPDIFF(MINUTE, FROM_UNIXTIME(%d), "+
		"CONVERT_TZ(FROM_UNIXTIME(%[1]d), '+00:00', %s))", q.Time.Unix(), zone))
	if err != nil {
		return "", err
	}
	minutes, err := strconv.Atoi(offset)
	if err != nil {
		return "", fmt.Errorf("neither server knows the time zone %s; load the target's time zone tables", q.TimeZone)
	}
	sign := "+"
	if minutes < 0 {
		sign, minutes = "-", -minutes
	}
	return fmt.Sprintf("%s%02d:%02d", sign, minutes/60, minutes%60), nil
}

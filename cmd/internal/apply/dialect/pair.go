// Package dialect carries DDL and session settings from one server to another, which may be of the other kind.
// What it does not know it leaves as it is, for the target to accept or refuse.
package dialect

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/sqlconn"
)

// Pair is a source and a target.
type Pair struct {
	Source, Target sqlconn.Server

	collations       map[uint16]collation // the source's
	defaults         map[string]string    // the source's collation for each charset
	targetCollations map[string]bool
}

type collation struct {
	name, charset string
	isDefault     bool
}

// NewPair asks both servers what they have.
func NewPair(ctx context.Context, source, target *sqlconn.Conn) (*Pair, error) {
	p := &Pair{
		Source: source.Server(), Target: target.Server(),
		defaults: map[string]string{}, targetCollations: map[string]bool{},
	}
	var err error
	p.collations, err = readCollations(ctx, source)
	if err != nil {
		return nil, err
	}
	for _, c := range p.collations {
		if c.isDefault {
			p.defaults[c.charset] = c.name
		}
	}
	known, err := readCollations(ctx, target)
	for _, c := range known {
		p.targetCollations[c.name] = true
	}
	return p, err
}

func readCollations(ctx context.Context, conn *sqlconn.Conn) (map[uint16]collation, error) {
	query := "SELECT id, collation_name, character_set_name, is_default FROM information_schema.collations"
	if conn.Server().IsMariaDB() && conn.Server().AtLeast(10, 10, 1) {
		query = "SELECT id, full_collation_name, character_set_name, is_default " +
			"FROM information_schema.collation_character_set_applicability"
	}
	rows, err := conn.Query(ctx, query)
	collations := map[uint16]collation{}
	for _, row := range rows {
		id, _ := strconv.ParseUint(row[0], 10, 16)
		collations[uint16(id)] = collation{row[1], row[2], row[3] == "Yes"}
	}
	return collations, err
}

// Mixed reports whether one server is MySQL and the other MariaDB.
func (p *Pair) Mixed() bool { return p.Source.IsMariaDB() != p.Target.IsMariaDB() }

// counterparts lists, for collations that only one kind of server has, the closest ones of the other.
var counterparts = map[string][]string{
	"utf8mb4_0900_ai_ci":          {"utf8mb4_uca1400_nopad_ai_ci", "utf8mb4_unicode_520_nopad_ci"},
	"utf8mb4_0900_as_ci":          {"utf8mb4_uca1400_nopad_as_ci"},
	"utf8mb4_0900_as_cs":          {"utf8mb4_uca1400_nopad_as_cs"},
	"utf8mb4_0900_bin":            {"utf8mb4_nopad_bin"},
	"utf8mb4_nopad_bin":           {"utf8mb4_0900_bin"},
	"utf8mb4_uca1400_ai_ci":       {"utf8mb4_0900_ai_ci", "utf8mb4_unicode_520_ci"},
	"utf8mb4_uca1400_as_ci":       {"utf8mb4_0900_as_ci"},
	"utf8mb4_uca1400_as_cs":       {"utf8mb4_0900_as_cs"},
	"utf8mb4_uca1400_nopad_ai_ci": {"utf8mb4_0900_ai_ci"},
	"utf8mb4_uca1400_nopad_as_ci": {"utf8mb4_0900_as_ci"},
	"utf8mb4_uca1400_nopad_as_cs": {"utf8mb4_0900_as_cs"},
	"utf8mb3_uca1400_ai_ci":       {"utf8mb3_unicode_520_ci"},
}

// Collation returns the target's name for a collation of the source: the same, or else the closest that it has.
func (p *Pair) Collation(name string) string {
	lower := strings.ToLower(name)
	if p.targetCollations[lower] {
		return name
	}
	if i := slices.IndexFunc(counterparts[lower], p.HasCollation); i >= 0 {
		return counterparts[lower][i]
	}
	return name
}

// HasCollation reports whether the target has a collation.
func (p *Pair) HasCollation(name string) bool { return p.targetCollations[name] }

// Charsets returns the assignments for the collations that a logged statement gives by number.
func (p *Pair) Charsets(client, connection, server uint16) []string {
	var settings []string
	if c, known := p.collations[client]; known {
		settings = append(settings, "character_set_client="+c.charset)
	}
	for _, s := range []struct {
		scope string
		id    uint16
	}{{"connection", connection}, {"server", server}} {
		c, known := p.collations[s.id]
		if name := p.Collation(c.name); p.HasCollation(name) {
			settings = append(settings, fmt.Sprintf("collation_%s='%s'", s.scope, name))
		} else if known {
			settings = append(settings, fmt.Sprintf("character_set_%s=%s", s.scope, c.charset))
		}
	}
	return settings
}

// CharsetID returns the number of the source's default collation for a charset.
func (p *Pair) CharsetID(charset string) uint16 {
	for id, c := range p.collations {
		if c.isDefault && c.charset == charset {
			return id
		}
	}
	return 0
}

const modeNoBackslashEscapes = 1 << 20

// commonModes names the bits of sql_mode that both kinds of server have.
var commonModes = map[int]string{
	0: "REAL_AS_FLOAT", 1: "PIPES_AS_CONCAT", 2: "ANSI_QUOTES", 3: "IGNORE_SPACE", 5: "ONLY_FULL_GROUP_BY",
	6: "NO_UNSIGNED_SUBTRACTION", 7: "NO_DIR_IN_CREATE", 19: "NO_AUTO_VALUE_ON_ZERO", 20: "NO_BACKSLASH_ESCAPES",
	21: "STRICT_TRANS_TABLES", 22: "STRICT_ALL_TABLES", 23: "NO_ZERO_IN_DATE", 24: "NO_ZERO_DATE",
	25: "ALLOW_INVALID_DATES", 26: "ERROR_FOR_DIVISION_BY_ZERO", 29: "HIGH_NOT_PRECEDENCE",
	30: "NO_ENGINE_SUBSTITUTION", 31: "PAD_CHAR_TO_FULL_LENGTH",
}

// SQLMode returns the assignment for a logged sql_mode, without what the target lacks.
func (p *Pair) SQLMode(mode uint64) string {
	if !p.Mixed() {
		return "sql_mode=" + strconv.FormatUint(mode, 10)
	}
	var names []string
	for bit := range 32 {
		if name := commonModes[bit]; name != "" && mode&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return "sql_mode='" + strings.Join(names, ",") + "'"
}

// SQLModeNames is SQLMode for a mode that is given by names.
func (p *Pair) SQLModeNames(names string) string {
	if !p.Mixed() {
		return "sql_mode='" + names + "'"
	}
	var mode uint64
	for bit, name := range commonModes {
		if slices.Contains(strings.Split(names, ","), name) {
			mode |= 1 << bit
		}
	}
	return p.SQLMode(mode)
}

// Lenient returns the assignments under which the target accepts any table that a source may have.
func (p *Pair) Lenient() []string {
	if !p.Target.IsMariaDB() && p.Target.AtLeast(8, 4, 0) {
		return []string{"restrict_fk_on_non_standard_key=0"}
	}
	return nil
}

// ExplicitTimestamps returns the assignment for explicit_defaults_for_timestamp, if the target lets a session set it.
func (p *Pair) ExplicitTimestamps(on bool) []string {
	if p.Target.IsMariaDB() && !p.Target.AtLeast(10, 10, 0) {
		return nil
	}
	return []string{fmt.Sprintf("explicit_defaults_for_timestamp=%t", on)}
}

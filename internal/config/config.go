// Package config reads the config file, which may be a TiCDC changefeed file, and lays flags over it.
//
// To add a setting, add a field with a toml tag. Its flag is its key with dashes for dots ([state] dir is
// --state-dir) unless a flag tag says otherwise. A field is a string, bool, int, []string, time.Duration,
// or a type with UnmarshalText, such as [Bytes]. A string tagged path:"true" is relative to the file, and one tagged
// oneof:"a b" takes only those values.
package config

import (
	"time"

	"github.com/tableroute/tableroute/internal/dburl"
)

// Config holds the settings of every command.
type Config struct {
	CaseSensitive        bool     `toml:"case-sensitive"`
	Exempt               []string `toml:"exempt"`
	AmbiguousDatabaseDDL string   `toml:"ambiguous-database-ddl" oneof:"error fan-out"`
	DropUnowned          string   `toml:"drop-unowned" oneof:"warn refuse"`
	Route                []string `toml:"route"`
	Origin               string   `toml:"origin"`
	Origins              []Origin `toml:"origins"`
	Sink                 Sink     `toml:"sink"`
	Filter               Filter   `toml:"filter"`

	Listen string    `toml:"listen"`
	Admin  string    `toml:"admin"`
	Target dburl.URL `toml:"target"`
	Source dburl.URL `toml:"source"`

	TLS          TLS      `toml:"tls"`
	LendIdentity []string `toml:"lend-identity"`
	Limits       Limits   `toml:"limits"`

	EventLoops        bool   `toml:"event-loops"`
	TargetCompression string `toml:"target-compression" oneof:"client none zlib zstd"`

	State State `toml:"state"`

	Log Log `toml:"log"`

	Check Check `toml:"check"`

	Verify Verify `toml:"verify"`
	Move   Move   `toml:"move"`
	Status Status `toml:"status"`

	Explain Explain `toml:"explain"`

	Apply Apply `toml:"apply"`
	Kafka Kafka `toml:"kafka"`

	Follow Follow `toml:"follow"`

	Relay Relay `toml:"relay"`

	Shadow  Shadow  `toml:"shadow"`
	Capture Capture `toml:"capture"`
	Replay  Replay  `toml:"replay"`

	file    document
	ignored []string
}

// Default returns the settings of an empty file.
func Default() *Config {
	return &Config{
		AmbiguousDatabaseDDL: "error",
		DropUnowned:          "warn",
		Listen:               "127.0.0.1:3307",
		Verify:               defaultVerify,
		Move:                 Move{HoldTimeout: 30 * time.Second},
		Status:               Status{Interval: time.Second},
		Apply:                defaultApply,
		Kafka:                defaultKafka,
		Follow:               Follow{CopyWorkers: 4},
		TLS:                  TLS{Mode: "optional"},
		EventLoops:           true,
		TargetCompression:    "client",
		Limits:               defaultLimits,
		Shadow:               defaultShadow,
		Capture:              defaultCapture,
		Replay:               defaultReplay,
		Log:                  Log{Level: "info", Format: "auto"},
	}
}

// Sink holds the rules, under TiCDC's name.
type Sink struct {
	Dispatchers []Dispatcher `toml:"dispatchers"`
}

// Dispatcher is a routing rule.
type Dispatcher struct {
	Matcher        []string `toml:"matcher"`
	Like           []string `toml:"like"`
	TargetSchema   string   `toml:"target-schema"`
	TargetTable    string   `toml:"target-table"`
	Origin         []string `toml:"origin"`
	HistoryTable   string   `toml:"history-table"`
	HistoryUpdates bool     `toml:"history-updates"`
	Merge          bool     `toml:"merge"`
	Conflict       string   `toml:"conflict"`
}

// Filter says which statements are skipped.
type Filter struct {
	Rules        []string      `toml:"rules"`
	EventFilters []EventFilter `toml:"event-filters"`
}

// EventFilter skips some kinds of statement for some tables.
type EventFilter struct {
	Matcher     []string `toml:"matcher"`
	Like        []string `toml:"like"`
	IgnoreEvent []string `toml:"ignore-event"`
	IgnoreSQL   []string `toml:"ignore-sql"`
}

// State says where the ledger lives.
type State struct {
	Dir   string        `toml:"dir" path:"true"`
	URL   string        `toml:"url"`
	Lease time.Duration `toml:"lease"`
}

// IsSet reports whether a place for the ledger was given.
func (s State) IsSet() bool { return s.Dir != "" || s.URL != "" }

// Log says how much is logged, and in which form.
type Log struct {
	Level  string `toml:"level" oneof:"debug info warn error"`
	Format string `toml:"format" oneof:"auto text json"`
}

// Check holds the settings of the check command.
type Check struct {
	Adopt bool `toml:"adopt" flag:"adopt"`
	JSON  bool `toml:"json" flag:"json"`
}

// Relay holds the settings of the relay command.
type Relay struct {
	AllowFilePosition bool `toml:"allow-file-position" flag:"allow-file-position"`
}

// Explain holds the settings of the explain command.
type Explain struct {
	Database      string `toml:"database" flag:"database"`
	ServerVersion string `toml:"server-version" flag:"server-version"`
	Verbose       bool   `toml:"verbose" flag:"verbose"`
}

package config

import "time"

// Verify holds the settings of the verify command.
type Verify struct {
	Tables         []string      `toml:"tables" flag:"tables"`
	AllowExtraRows bool          `toml:"allow-extra-rows" flag:"allow-extra-rows"`
	Workers        int           `toml:"workers" flag:"workers"`
	ChunkRows      int           `toml:"chunk-rows" flag:"chunk-rows"`
	ShowRows       int           `toml:"show-rows" flag:"show-rows"`
	IgnoreColumns  []string      `toml:"ignore-columns" flag:"ignore-columns"`
	Where          string        `toml:"where" flag:"where"`
	MaxRate        int           `toml:"max-rate" flag:"max-rate"`
	Settle         time.Duration `toml:"settle" flag:"settle"`
	MaxLag         time.Duration `toml:"max-lag" flag:"max-lag"`
	Repair         string        `toml:"repair" flag:"repair" path:"true"`
	JSON           bool          `toml:"json" flag:"json"`
}

var defaultVerify = Verify{Workers: 4, ChunkRows: 50_000, ShowRows: 100, Settle: 5 * time.Second,
	MaxLag: 5 * time.Minute}

// Move holds the settings of the move command, and of a move during a reload.
type Move struct {
	DryRun      bool          `toml:"dry-run" flag:"dry-run"`
	OnReload    bool          `toml:"on-reload"`
	HoldTimeout time.Duration `toml:"hold-timeout"`
}

// Status holds the settings of the status command.
type Status struct {
	Watch    bool          `toml:"watch" flag:"watch"`
	Interval time.Duration `toml:"interval" flag:"interval"`
	JSON     bool          `toml:"json" flag:"json"`
}

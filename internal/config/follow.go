package config

// Follow holds the settings of the follow command.
type Follow struct {
	UntilCaughtUp bool     `toml:"until-caught-up" flag:"until-caught-up"`
	CopyWorkers   int      `toml:"copy-workers" flag:"copy-workers"`
	StartAt       string   `toml:"start-at" flag:"start-at"`
	Skip          []string `toml:"skip" flag:"skip"`
}

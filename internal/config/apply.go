package config

// Apply holds the settings of the apply command. The modes have the names and defaults of Debezium's own.
type Apply struct {
	DryRun             bool   `toml:"dry-run" flag:"dry-run"`
	StatusSchema       string `toml:"status-schema" flag:"status-schema"`
	IgnoreServerID     bool   `toml:"ignore-server-id" flag:"ignore-server-id"`
	DecimalMode        string `toml:"decimal-mode" flag:"decimal-mode" oneof:"precise string double"`
	BinaryMode         string `toml:"binary-mode" flag:"binary-mode" oneof:"bytes base64 base64-url-safe hex"`
	TimeMode           string `toml:"time-mode" flag:"time-mode" oneof:"adaptive_time_microseconds adaptive connect isostring microseconds nanoseconds"`
	BigintUnsignedMode string `toml:"bigint-unsigned-mode" flag:"bigint-unsigned-mode" oneof:"long precise"`
}

var defaultApply = Apply{
	StatusSchema:       "tableroute",
	DecimalMode:        "precise",
	BinaryMode:         "bytes",
	TimeMode:           "adaptive_time_microseconds",
	BigintUnsignedMode: "long",
}

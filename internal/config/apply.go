package config

import "time"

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

// Kafka says where apply reads events, if not from a file.
type Kafka struct {
	Brokers        string        `toml:"brokers" flag:"kafka"`
	Topics         string        `toml:"topics" flag:"topics"`
	Group          string        `toml:"group"`
	SessionTimeout time.Duration `toml:"session-timeout"`
	Delay          time.Duration `toml:"delay"`
	Drain          bool          `toml:"drain"`

	TLS     bool   `toml:"tls"`
	TLSCA   string `toml:"tls-ca" path:"true"`
	TLSCert string `toml:"tls-cert" path:"true"`
	TLSKey  string `toml:"tls-key" path:"true"`

	SASL     string `toml:"sasl" oneof:"none plain scram-sha-256 scram-sha-512"`
	User     string `toml:"user"`
	Password string `toml:"password"`
}

var defaultKafka = Kafka{SessionTimeout: 10 * time.Second, Delay: 15 * time.Second, SASL: "none"}

package config

import "time"

// TLS says how clients' connections are secured. The options of the target's URL do that for the other leg.
type TLS struct {
	Mode     string `toml:"mode" oneof:"optional required disabled"`
	Cert     string `toml:"cert" path:"true"`
	Key      string `toml:"key" path:"true"`
	ClientCA string `toml:"client-ca" path:"true"`
}

// Limits bound what clients and the target can make the proxy hold, and for how long.
type Limits struct {
	MaxConnections     int           `toml:"max-connections" flag:"max-connections"`
	MaxPacketBytes     Bytes         `toml:"max-packet-bytes" flag:"max-packet-bytes"`
	CacheBytes         Bytes         `toml:"cache-bytes" flag:"cache-bytes"`
	LoginTimeout       time.Duration `toml:"login-timeout" flag:"login-timeout"`
	ClientStallTimeout time.Duration `toml:"client-stall-timeout" flag:"client-stall-timeout"`
	TargetStallTimeout time.Duration `toml:"target-stall-timeout" flag:"target-stall-timeout"`
	DrainTimeout       time.Duration `toml:"drain-timeout" flag:"drain-timeout"`
}

var defaultLimits = Limits{
	MaxConnections:     10000,
	MaxPacketBytes:     1 << 30,
	LoginTimeout:       9 * time.Second,
	ClientStallTimeout: 5 * time.Minute,
	DrainTimeout:       25 * time.Second,
}

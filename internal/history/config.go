package history

import (
	"cmp"
	"slices"

	"github.com/tableroute/tableroute/routing"
)

// Without returns a config that routes the same, and keeps no history.
func Without(config routing.Config) routing.Config {
	config.Rules = slices.Clone(config.Rules)
	for i := range config.Rules {
		if rule := &config.Rules[i]; rule.HistoryTable != "" {
			rule.HistoryTable, rule.HistoryUpdates = "", false
			rule.TargetTable = cmp.Or(rule.TargetTable, "{table}") // A rule that sets nothing would not count.
		}
	}
	return config
}

package binlog

import (
	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/inspect"
)

// Applied reads from a target how far each origin has come. One that is still being copied has nil.
func Applied(target inspect.Query, statusSchema string) (map[string]*Position, error) {
	saved, err := apply.PeekCheckpoint(target, statusSchema, progressName)
	if err != nil {
		return nil, err
	}
	positions := make(map[string]*Position, len(saved))
	for origin, value := range saved {
		positions[origin] = nil
		if len(value) == 0 {
			continue
		}
		progress, _, err := LoadProgress(map[string][]byte{progressName: value})
		if err != nil {
			return nil, err
		}
		positions[origin] = &progress.Position
	}
	return positions, nil
}

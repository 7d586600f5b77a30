package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tableroute/tableroute/internal/dburl"
)

// Shadow is a second server, or set of names, that gets a copy of the traffic.
type Shadow struct {
	Target         dburl.URL     `toml:"target"`
	Dispatchers    []Dispatcher  `toml:"dispatchers"`
	QueueBytes     Bytes         `toml:"queue-bytes"`
	Timeout        time.Duration `toml:"timeout"`
	CompareResults bool          `toml:"compare-results"`
	SameServer     bool          `toml:"same-server"`
	ReadsOnly      bool          `toml:"reads-only"`
	SampleRate     Share         `toml:"sample-rate"`
	Samples        bool          `toml:"samples"`
}

// Capture says where traffic is recorded for the replay command.
type Capture struct {
	Dir      string `toml:"dir" flag:"capture" path:"true"`
	MaxBytes Bytes  `toml:"max-bytes"`
}

// Replay holds the settings of the replay command.
type Replay struct {
	Speed      Speed         `toml:"speed" flag:"speed"`
	HTML       string        `toml:"html" flag:"html" path:"true"`
	JSON       bool          `toml:"json" flag:"json"`
	Samples    bool          `toml:"samples" flag:"samples"`
	ReadsOnly  bool          `toml:"reads-only" flag:"reads-only"`
	SampleRate Share         `toml:"sample-rate" flag:"sample-rate"`
	Timeout    time.Duration `toml:"timeout" flag:"timeout"`
	SameServer bool          `toml:"same-server" flag:"same-server"`
	NoFence    bool          `toml:"no-fence" flag:"no-fence"`
}

var (
	defaultShadow  = Shadow{QueueBytes: 1 << 30, Timeout: 20 * time.Second, SampleRate: 1}
	defaultCapture = Capture{MaxBytes: 1 << 30}
	defaultReplay  = Replay{Speed: 1, SampleRate: 1, Timeout: 20 * time.Second}
)

// Share is a part of a whole: above 0, and up to 1.
type Share float64

// UnmarshalText reads a share.
func (s *Share) UnmarshalText(text []byte) error {
	share, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(share) || share <= 0 || share > 1 {
		return errors.New("give a number above 0 and up to 1, such as 0.1 for a tenth")
	}
	*s = Share(share)
	return nil
}

// Speed is a multiple of the recorded pace, or 0 for "max".
type Speed float64

// UnmarshalText reads a speed.
func (s *Speed) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "max") {
		*s = 0
		return nil
	}
	speed, err := strconv.ParseFloat(strings.TrimSuffix(string(text), "x"), 64)
	if err != nil || math.IsNaN(speed) || speed < 0.001 {
		return errors.New(`give a factor from 0.001 up, such as 1 or 2.5, or "max"`)
	}
	*s = Speed(speed)
	return nil
}

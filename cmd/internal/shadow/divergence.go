package shadow

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"
)

const statusVersion = 1

// divergence says that the shadow has missed statements.
type divergence struct {
	// Since is no later than the first of them was due.
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// status is what a run leaves for the next, so that a restart does not hide a divergence.
type status struct {
	Version  int         `json:"version"`
	Diverged *divergence `json:"diverged,omitempty"`
}

func (m *Mirror) statusFile() string { return filepath.Join(m.options.Dir, "status.json") }

// recall takes over an earlier run's divergence.
func (m *Mirror) recall() error {
	text, err := os.ReadFile(m.statusFile())
	if errors.Is(err, fs.ErrNotExist) {
		return m.remember(true)
	}
	if err != nil {
		return err
	}
	var earlier status
	if json.Unmarshal(text, &earlier) != nil || earlier.Version != statusVersion {
		return fmt.Errorf("%s is damaged or from a newer version; check the shadow with tableroute verify, and delete the file", m.statusFile())
	}
	if d := earlier.Diverged; d != nil {
		m.divergence.Store(d)
		m.log.Warn("the shadow has diverged in an earlier run; once it is loaded anew, stop the proxy and delete the file",
			zap.Time("since", d.Since), zap.String("reason", d.Reason), zap.String("file", m.statusFile()))
	}
	return m.remember(true)
}

// remember writes the status. While the mirror runs, that is what will be true if it crashes.
func (m *Mirror) remember(running bool) error {
	now := status{Version: statusVersion, Diverged: m.divergence.Load()}
	if running && now.Diverged == nil {
		now.Diverged = &divergence{time.Now(), "the proxy that started then ended without a drain, and its queue was lost"}
	}
	text, err := json.Marshal(now)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(m.statusFile()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), m.statusFile())
}

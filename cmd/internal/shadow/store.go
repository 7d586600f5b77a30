package shadow

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/replay"
	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
)

// What a live shadow keeps in its folder, beside its ledger. Without the status, the rest is dropped.
const (
	statusFile   = "status.json"
	progressFile = "progress.json"
	journalFile  = "journal"
	queueFolder  = "queue"

	storeVersion = 1
)

// status is what a run leaves for the next, so that a restart does not hide a divergence.
type status struct {
	Version  int                `json:"version"`
	Diverged *report.Divergence `json:"diverged,omitempty"`
}

// checkpoint is how far the queue is replayed, and the report up to there.
type checkpoint struct {
	Version  int              `json:"version"`
	Shadow   string           `json:"shadow"` // its address
	Progress *replay.Progress `json:"progress"`
	Report   *report.Report   `json:"report"`
}

// store is what outlives a run.
type store struct {
	dir, address string
	progress     *replay.Progress
	report       *report.Report
	journal      *replay.Journal

	mu       sync.Mutex
	diverged *report.Divergence
	writing  sync.Mutex // of the status
}

func openStore(dir, address string, log *zap.Logger) (*store, error) {
	s := &store{dir: dir, address: address, progress: &replay.Progress{}, report: &report.Report{}}
	var earlier status
	found, err := readJSON(s.path(statusFile), &earlier, &earlier.Version)
	if err != nil {
		return nil, err
	}
	if found {
		s.diverged = earlier.Diverged
		err = s.resume()
	} else {
		err = errors.Join(s.remove(progressFile), s.remove(journalFile), s.remove(queueFolder))
	}
	if err != nil {
		return nil, err
	}
	if d := s.diverged; d != nil {
		log.Warn("the shadow has diverged in an earlier run; "+
			"once it is loaded anew, stop the proxy and delete the file",
			zap.Time("since", d.Since), zap.String("reason", d.Reason), zap.String("file", s.path(statusFile)))
	}
	s.journal, err = replay.OpenJournal(s.path(journalFile))
	return s, err
}

func (s *store) resume() error {
	saved := checkpoint{Progress: s.progress, Report: s.report}
	found, err := readJSON(s.path(progressFile), &saved, &saved.Version)
	if found && saved.Shadow != s.address {
		s.report.Note(fmt.Sprintf("The shadow's address has changed from %s to %s. The report covers both; "+
			"to start afresh, stop the proxy and delete shadow/%s.", saved.Shadow, s.address, statusFile))
	}
	return err
}

func (s *store) path(name string) string { return filepath.Join(s.dir, name) }

func (s *store) remove(name string) error { return os.RemoveAll(s.path(name)) }

// save may be called only where the replay's progress cannot change.
func (s *store) save() error {
	return writeJSON(s.path(progressFile), checkpoint{storeVersion, s.address, s.progress, s.report})
}

// dropQueue forgets all that is not yet replayed. The report stays.
func (s *store) dropQueue() error {
	s.progress.Offset = 0
	clear(s.progress.Clients)
	return errors.Join(s.remove(queueFolder), s.journal.Clear(), s.save())
}

// diverge reports whether this is the first divergence, which is the one that is kept.
func (s *store) diverge(since time.Time, why string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.diverged != nil {
		return false
	}
	s.diverged = &report.Divergence{Since: since, Reason: why}
	return true
}

func (s *store) divergence() *report.Divergence {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.diverged
}

// saveStatus writes the status. While the proxy runs, that is what will be true if it crashes.
func (s *store) saveStatus(running bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	now := status{Version: storeVersion, Diverged: s.divergence()}
	if running && now.Diverged == nil {
		now.Diverged = &report.Divergence{
			Since:  time.Now(),
			Reason: "the proxy that started then ended without a drain, so its last commits may not have been queued",
		}
	}
	return writeJSON(s.path(statusFile), now)
}

// writeJSON replaces a private file in one step.
func writeJSON[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// readJSON decodes a file into a value, which holds version.
func readJSON[T any](path string, value *T, version *int) (found bool, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if json.Unmarshal(text, value) != nil || *version != storeVersion {
		return false, fmt.Errorf("%s is damaged or from a newer version", path)
	}
	return true, nil
}

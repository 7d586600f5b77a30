package replay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"sync"
)

const (
	journalHeader = "tableroute shadow journal 1\n"
	// journalEntryBytes holds an offset and a stage.
	journalEntryBytes = 9
)

// stage is how far a unit with writes has come on the shadow.
type stage byte

const (
	notCommitted stage = iota
	committing
	committed
)

// Journal notes which units past the saved [Progress] the shadow has committed, so that none is replayed twice.
// Its entries outlive the process, but not the machine. A nil Journal notes nothing.
type Journal struct {
	path string
	// resumedUpTo is the last unit that an earlier run has noted.
	resumedUpTo int64

	mu     sync.Mutex
	file   *os.File
	stages map[int64]stage // by the unit's offset
}

// OpenJournal reads a journal, or starts one.
func OpenJournal(path string) (*Journal, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries, isOurs := bytes.CutPrefix(text, []byte(journalHeader))
	if !isOurs && len(text) > 0 {
		return nil, fmt.Errorf("%s is damaged or from a newer version", path)
	}
	j := &Journal{path: path, resumedUpTo: -1, stages: map[int64]stage{}}
	for ; len(entries) >= journalEntryBytes; entries = entries[journalEntryBytes:] {
		offset := int64(binary.LittleEndian.Uint64(entries))
		j.stages[offset], j.resumedUpTo = stage(entries[8]), max(j.resumedUpTo, offset)
	}
	return j, j.Trim(0)
}

// Trim forgets the units before an offset, once a Progress with that offset is saved.
func (j *Journal) Trim(offset int64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.DeleteFunc(j.stages, func(at int64, _ stage) bool { return at < offset })
	text := []byte(journalHeader)
	for at, s := range j.stages {
		text = appendStage(text, at, s)
	}
	if err := os.WriteFile(j.path+".new", text, 0o600); err != nil {
		return err
	}
	if j.file != nil {
		_ = j.file.Close() // all that it held is in the new one
	}
	err := os.Rename(j.path+".new", j.path)
	if err == nil {
		j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	return err
}

// Clear forgets all units, along with their stream.
func (j *Journal) Clear() error {
	j.resumedUpTo = -1
	return j.Trim(math.MaxInt64)
}

// Close puts the journal on disk.
func (j *Journal) Close() error { return errors.Join(j.file.Sync(), j.file.Close()) }

func appendStage(b []byte, offset int64, s stage) []byte {
	return append(binary.LittleEndian.AppendUint64(b, uint64(offset)), byte(s))
}

func (j *Journal) note(offset int64, s stage) error {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stages[offset] == s {
		return nil
	}
	j.stages[offset] = s
	_, err := j.file.Write(appendStage(nil, offset, s))
	return err
}

func (j *Journal) stageOf(offset int64) stage {
	if j == nil {
		return notCommitted
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stages[offset]
}

func (j *Journal) isResumed(offset int64) bool { return j != nil && offset <= j.resumedUpTo }

package apply

import (
	"crypto/rand"
	"encoding"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// Checkpoint is a source's record of how far it has come. It commits with the changes before it.
// It is read later and on another goroutine, so it must not change once a Writer has it.
type Checkpoint interface {
	// Key tells checkpoints apart: of those with one key in a batch, only the last is written.
	Key() string
	// AppendSQL appends one statement with the target's own names, or nothing.
	AppendSQL(dst []byte) []byte
}

// Fence is a checkpoint whose statement must match exactly one row. If it does not, the transaction rolls back.
type Fence interface {
	Checkpoint
	// Lost returns the error with which the writer then stops.
	Lost() error
}

// Blob is a checkpoint's value that is bytes already.
type Blob []byte

// AppendBinary appends the bytes.
func (b Blob) AppendBinary(dst []byte) ([]byte, error) { return append(dst, b...), nil }

// saved is a row of the engine's table of checkpoints.
type saved struct {
	writer *Writer
	name   string
	value  encoding.BinaryAppender
}

// Saved returns a checkpoint that keeps a value under a name of up to 255 characters, or with nil removes it.
func (w *Writer) Saved(name string, value encoding.BinaryAppender) Checkpoint {
	return &saved{w, name, value}
}

func (s *saved) Key() string { return s.name }

func (s *saved) AppendSQL(dst []byte) []byte {
	table, origin, name := s.writer.store.name(checkpointsTable), s.writer.options.Origin, s.name
	if s.value == nil {
		return append(dst, "DELETE FROM "+table+checkpointCondition(origin, name)...)
	}
	value, err := s.value.AppendBinary(nil)
	if err != nil {
		return append(dst, "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT='a checkpoint cannot be encoded'"...)
	}
	dst = fmt.Appendf(dst, "REPLACE INTO %s VALUES (%s,%s,%d,X'",
		table, sqltext.String(origin), sqltext.String(name), statusFormat)
	return append(hex.AppendEncode(dst, value), "')"...)
}

func checkpointCondition(origin, name string) string {
	return " WHERE origin=" + sqltext.String(origin) + " AND name=" + sqltext.String(name)
}

// Checkpoints returns the values that this origin has saved and committed, by name.
func (w *Writer) Checkpoints() (map[string][]byte, error) {
	if err := w.Flush(); err != nil {
		return nil, err
	}
	rows, err := w.store.read("SELECT name, value FROM " + w.store.name(checkpointsTable) +
		" WHERE origin=" + sqltext.String(w.options.Origin))
	values := make(map[string][]byte, len(rows))
	for _, row := range rows {
		values[row[0]] = []byte(row[1])
	}
	delete(values, holderName)
	return values, err
}

// holderName is the checkpoint that tells which writer last took the origin's lock.
const holderName = "(holder)"

// takeOrigin locks the origin. Writing a new token waits for the commits that an earlier holder's loaders
// have under way, since they hold no lock of their own, and fails their later ones.
func (w *Writer) takeOrigin() error {
	subject := originSubject(w.options.Origin)
	if err := w.endLostHolder(subject); err != nil {
		return err
	}
	if err := w.store.lock(subject); err != nil {
		return err
	}
	token := rand.Text()
	if w.target.dryRun == nil {
		w.engine.holds.Store(w.options.Origin, hold{w.target.conn.ID(), token})
	}
	w.holder = &holder{"UPDATE " + w.store.name(checkpointsTable) + " SET value=value" +
		checkpointCondition(w.options.Origin, holderName) + " AND value='" + token + "'"}
	return w.store.write(string(w.Saved(holderName, Blob(token)).AppendSQL(nil)))
}

func originSubject(origin string) string { return "the origin " + strconv.Quote(origin) }

// hold is the connection on which this process last took an origin's lock, and the token that it wrote.
type hold struct {
	connection uint32
	token      string
}

// endLostHolder ends this process's earlier connection if the target has not noticed its loss, which can take hours.
// The token tells it from another process's connection that has got the same number after a restart.
func (w *Writer) endLostHolder(subject string) error {
	stored, _ := w.engine.holds.Load(w.options.Origin)
	earlier, held := stored.(hold)
	if !held {
		return nil
	}
	rows, err := w.store.read(fmt.Sprintf("SELECT 1 FROM %s%s AND value='%s' AND IS_USED_LOCK(%s)=%d",
		w.store.name(checkpointsTable), checkpointCondition(w.options.Origin, holderName), earlier.token,
		w.store.lockName(subject), earlier.connection))
	if len(rows) > 0 {
		err = w.store.write(fmt.Sprint("KILL ", earlier.connection))
	}
	if mysqlerr.IsServerError(err) {
		return nil // It has just ended, or else the wait for the lock will name it.
	}
	return err
}

// holder is the fence of a loader's transactions.
type holder struct{ sql string }

func (*holder) Key() string                   { return holderName }
func (h *holder) AppendSQL(dst []byte) []byte { return append(dst, h.sql...) }

func (*holder) Lost() error {
	return fmt.Errorf("%w: another writer has taken over this origin", ErrLost)
}

// latest returns the last checkpoint of each key, in the order in which those came.
func latest(checkpoints []Checkpoint) []Checkpoint {
	var last []Checkpoint
	seen := map[string]bool{}
	for _, c := range slices.Backward(checkpoints) {
		if key := c.Key(); !seen[key] {
			seen[key] = true
			last = append(last, c)
		}
	}
	slices.Reverse(last)
	return last
}

// Package binlog is the source of changes that reads a server's binary log.
package binlog

import (
	"context"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/dump"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// Position is a place between two transactions in a log.
type Position = dump.Position

// The reasons for which a log cannot be followed.
const (
	ErrBroken   = dump.ErrBroken
	ErrPurged   = dump.ErrPurged
	ErrOtherLog = dump.ErrOtherLog
)

// ErrNoLog is a server without a binary log.
var ErrNoLog = dump.ErrNoLog

// IsUnreadable reports whether a server has said that it cannot send its log.
func IsUnreadable(err error) bool {
	return mysqlerr.HasCode(err, mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG)
}

// Filter returns a test of whether a server logs the changes in a schema.
func Filter(ctx context.Context, conn *sqlconn.Conn) (logged func(schema string) bool, err error) {
	return dump.Filter(ctx, conn)
}

// ParsePosition reads FILE:OFFSET, a MySQL GTID set, or a MariaDB GTID position.
func ParsePosition(text string) (Position, error) { return dump.ParsePosition(text) }

// End returns the end of a server's log. Its GTIDs match its offset only while nothing commits.
func End(ctx context.Context, conn *sqlconn.Conn) (Position, error) { return dump.End(ctx, conn) }

// Check returns ErrPurged or ErrOtherLog if a server cannot send its log from a position on.
func Check(ctx context.Context, conn *sqlconn.Conn, from Position) error {
	return dump.Check(ctx, conn, from)
}

// Try asks a source for its log, and hangs up when that has begun to arrive.
func Try(ctx context.Context, o *sourcedef.Origin, from Position) error {
	reader, err := logOf(o).Open(ctx, from)
	if err != nil {
		return err
	}
	defer reader.Close()
	t, err := reader.Next()
	if err == nil {
		t.Close()
	}
	return err
}

func logOf(o *sourcedef.Origin) dump.Log {
	return dump.Log{URL: o.Source, SpoolDir: o.SpoolDir, Annotated: o.Router.HasPolicies()}
}

const progressName = "position"

// Progress is how much of a log the target has.
type Progress struct {
	Position Position `json:"position"`
	// Of the transaction Partial, the first Steps statements are done. DDL commits by itself, and rows may follow.
	Partial string `json:"partial,omitempty"`
	Steps   int    `json:"steps,omitempty"`
	// Triggers is set if the source has ever had a trigger, whose effects a logged statement would not show.
	Triggers bool `json:"triggers,omitempty"`
}

// Checkpoint returns what stores the progress.
func (p Progress) Checkpoint(w *apply.Writer) apply.Checkpoint {
	c := &progressCheckpoint{record: *sourcedef.NewRecord(p)}
	c.Checkpoint = w.Saved(progressName, &c.record)
	return c
}

type progressCheckpoint struct {
	apply.Checkpoint
	record sourcedef.Record[Progress]
}

// Committed finds the position among the checkpoints of a commit.
func Committed(checkpoints []apply.Checkpoint) (position Position, found bool) {
	for _, checkpoint := range checkpoints {
		if c, isProgress := checkpoint.(*progressCheckpoint); isProgress {
			return c.record.Value.Position, true
		}
	}
	return position, false
}

// LoadProgress finds the progress among an origin's checkpoints. There is none until the copy is done.
func LoadProgress(saved map[string][]byte) (p Progress, found bool, err error) {
	records, err := sourcedef.Records[Progress](saved, progressName)
	p, found = records[progressName]
	return p, found, err
}

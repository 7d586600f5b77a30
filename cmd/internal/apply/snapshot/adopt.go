package snapshot

import (
	"context"
	"errors"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// Adopt stores the checkpoints for a target that already holds the source's tables as they were at a position.
func Adopt(ctx context.Context, o *sourcedef.Origin, w *apply.Writer, at binlog.Position) error {
	records, err := loadRecords(w)
	if err != nil {
		return err
	}
	removal, err := records.removal()
	if err != nil {
		return err
	}
	source, err := sqlconn.Open(ctx, o.Source, readSettings(o))
	if err != nil {
		return err
	}
	defer source.Close()
	inventory, err := ReadInventory(ctx, o, source)
	if err != nil {
		return err
	}
	now, err := binlog.End(ctx, source)
	if err != nil {
		return err
	}
	activity, err := binlog.Scan(ctx, o, at, now)
	if err != nil {
		return err
	}
	// The source no longer shows what the tables were like that DDL has touched since. The target does.
	tracker := sourcedef.NewTracker(o, inventory.catalog(o))
	defer tracker.Close()
	if err := errors.Join(tracker.Adopt(ctx, activity.Defined()), errors.Join(inventory.Problems()...)); err != nil {
		return err
	}
	return inventory.start(o, w, tracker.Catalog, at, removal)
}

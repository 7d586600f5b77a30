package binlog

import (
	"context"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/dump"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// The most that is kept of XA transactions that wait for their outcome. Others are read again when they commit.
const (
	maxPrepared       = 256
	maxPreparedMemory = 32 << 20
)

// preparedSet holds XA transactions from their prepare to their outcome. It is only a cache of the source's log,
// so the checkpoint can move past a prepare.
type preparedSet struct {
	origin *sourcedef.Origin
	byXID  map[string]*dump.Transaction
	memory int
}

func newPreparedSet(o *sourcedef.Origin) *preparedSet {
	return &preparedSet{origin: o, byXID: map[string]*dump.Transaction{}}
}

func (p *preparedSet) add(t *dump.Transaction) {
	p.drop(t.XID)
	if len(p.byXID) >= maxPrepared || p.memory >= maxPreparedMemory {
		t.Close()
		return
	}
	p.keep(t)
}

func (p *preparedSet) keep(t *dump.Transaction) {
	p.drop(t.XID)
	p.byXID[t.XID] = t
	p.memory += t.Memory()
}

func (p *preparedSet) drop(xid string) {
	if t := p.byXID[xid]; t != nil {
		p.memory -= t.Memory()
		t.Close()
		delete(p.byXID, xid)
	}
}

func (p *preparedSet) close() {
	for xid := range p.byXID {
		p.drop(xid)
	}
}

// find returns the changes that an XA COMMIT is about. If they came before this stream began, it searches the
// source's files backwards for the last prepare of that name.
func (p *preparedSet) find(ctx context.Context, commit *dump.Transaction) (*dump.Transaction, error) {
	if t := p.byXID[commit.XID]; t != nil {
		return t, nil
	}
	conn, err := sqlconn.Open(ctx, p.origin.Source, sqlconn.Options{})
	if err != nil {
		return nil, err
	}
	files, err := dump.Files(ctx, conn)
	conn.Close()
	if err != nil {
		return nil, err
	}
	end := commit.Start
	for _, file := range slices.Backward(files) {
		if !file.Before(end) {
			continue
		}
		mentioned, err := p.search(ctx, commit.XID, file, end)
		if t := p.byXID[commit.XID]; t != nil || err != nil {
			return t, err
		}
		if mentioned {
			// To apply the earlier changes again would double them, and to apply none might lose some.
			return nil, fmt.Errorf("%w: the XA transaction %s commits, but has no prepare since it last ended; "+
				"the source has logged its outcome twice, as it may after a crash, or has not logged its changes",
				ErrBroken, commit.XID)
		}
		end = file
	}
	return nil, fmt.Errorf("%w: the XA transaction %s was prepared in a file that the source has purged",
		ErrPurged, commit.XID)
}

// search keeps the prepare of a name that a stretch of the log leaves without an outcome.
func (p *preparedSet) search(ctx context.Context, xid string, from, to Position) (mentioned bool, err error) {
	err = logOf(p.origin).Read(ctx, from, to, func(t *dump.Transaction) (keep bool, err error) {
		if t.XID != xid || !t.Start.Before(to) {
			return false, nil
		}
		mentioned, keep = true, t.Ending == dump.XAPrepare
		p.drop(xid)
		if keep {
			p.keep(t)
		}
		return keep, nil
	})
	return mentioned, err
}

package routing

import (
	"time"

	"github.com/tableroute/tableroute/routing/internal/store"
)

// OpenOn opens a ledger on a store of the test's own: as a shared one if it has a lease.
func OpenOn(s store.Shared, lease time.Duration) (*Ledger, error) {
	l := NewLedger()
	var err error
	if lease > 0 {
		err = l.startLease(s, lease)
	} else {
		l.store = s
		err = l.read()
	}
	if err == nil {
		err = l.recoverOrphans()
	}
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

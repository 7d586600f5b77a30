package main

import (
	"cmp"
	"os"

	"github.com/tableroute/tableroute/cmd/internal/move"
	"github.com/tableroute/tableroute/internal/boltfile"
	"github.com/tableroute/tableroute/routing"
)

func hasLedgerFile(dir string) bool {
	_, err := os.Stat(boltfile.LedgerPath(dir))
	return dir != "" && err == nil
}

// openLedger opens the ledger that the config names, and refuses rules that would move a table in it.
func (in invocation) openLedger() (*routing.Ledger, error) {
	if !in.config.State.IsSet() {
		return nil, usagef("%s needs a place for its ledger; give --state-dir or --state-url", in.Command.Name)
	}
	ledger, err := in.openAnyLedger()
	if err != nil {
		return nil, err
	}
	ledger = ledger.For(in.router)
	if err := cmp.Or(move.Unfinished(ledger), ledger.Validate(in.router)); err != nil {
		_ = ledger.Close()
		return nil, err
	}
	return ledger, nil
}

// openAnyLedger opens the ledger that the config names, whatever rules it was built under.
func (in invocation) openAnyLedger() (*routing.Ledger, error) {
	return routing.OpenLedger(in.Context.Context, in.config.LedgerOptions())
}

// openLedgerCopy opens a copy of an embedded ledger, which a running proxy may hold.
func (in invocation) openLedgerCopy() (ledger *routing.Ledger, err error) {
	dir, err := os.MkdirTemp("", "tableroute-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) // The file lives on while it is open.
	for range 3 {           // A copy that a write has torn fails its checksum.
		var content []byte
		if content, err = os.ReadFile(boltfile.LedgerPath(in.config.State.Dir)); err != nil {
			return nil, err
		}
		if err := os.WriteFile(boltfile.LedgerPath(dir), content, 0o600); err != nil {
			return nil, err
		}
		if ledger, err = routing.OpenLedger(in.Context.Context, routing.LedgerOptions{Dir: dir}); err == nil {
			break
		}
	}
	return ledger, err
}

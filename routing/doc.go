// Package routing decides where a table goes and who owns it there.
//
// A [Router] holds TiCDC-style rules and filters and never changes. A [Ledger]
// records which source owns each target, so that two sources never share one.
// The package sees names only: it reads no statements and no packets.
package routing

// Package apply writes a source's changes to the routed tables of a server, each exactly once.
//
// A source, such as a binary log or a stream of Debezium events, opens a Writer for its origin, and gives it
// typed changes, the ends of its transactions and its schema changes. Whole source transactions commit on the
// target together with the source's checkpoints, so a source that starts from what the target holds neither
// loses nor repeats anything. A schema change cannot be part of a transaction, so a journal records it before
// and after. Filters, histories, merging and conflict rules all happen here, whatever the source.
package apply

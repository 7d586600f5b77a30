package routing

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/routing/internal/store"
)

// record is one item of a store. Exactly one of entry, schema and intent is set.
type record struct {
	entry     *Entry
	unsure    bool // the statement behind entry has no known outcome
	firstLock Name // of that statement
	watched   bool // see claim
	schema    *SchemaRecord
	intent    *intent

	deleted bool
	version uint64
}

func (r record) key() store.Key {
	switch {
	case r.entry != nil:
		target := r.entry.target()
		name := fmt.Sprintf("entry %d %q %q", target.kind, target.name.Schema, target.name.Table)
		if e := r.entry; e.Sharing != Exclusive {
			name += fmt.Sprintf(" %q %q %q", e.Origin, e.Source.Schema, e.Source.Table)
		}
		return store.KeyOf(name)
	case r.schema != nil && r.schema.Origin != "":
		return store.KeyOf(fmt.Sprintf("origin %q schema %q", r.schema.Origin, r.schema.Source))
	case r.schema != nil:
		return store.KeyOf("schema " + r.schema.Source)
	}
	return store.KeyOf("intent " + r.intent.id)
}

// formatOf returns the oldest format that can hold the records. A ledger stays in format 1, which older
// programs can share and go back to, until it holds an origin, a shared table or a history.
func formatOf(records []record) uint64 {
	isNew := func(e Entry) bool { return e.Origin != "" || !e.isPrivate() }
	for _, r := range records {
		in := r.intent
		if r.entry != nil && isNew(*r.entry) || r.schema != nil && r.schema.Origin != "" ||
			in != nil && (in.origin != "" || slices.ContainsFunc(in.Claim, isNew)) {
			return store.Format2
		}
	}
	return store.Format1
}

// The stored types are the ledger's format. They are apart from the exported ones so that neither changes by accident.
type (
	storedRecord struct {
		Entry     *storedEntry  `json:"entry,omitempty"`
		Unsure    bool          `json:"unsure,omitempty"`
		FirstLock [2]string     `json:"first_lock,omitzero"`
		Watched   bool          `json:"watched,omitempty"`
		Schema    *storedSchema `json:"schema,omitempty"`
		Intent    *storedIntent `json:"intent,omitempty"`
	}
	storedEntry struct {
		Kind       Kind      `json:"kind,omitempty"`
		Target     [2]string `json:"target"`
		Source     [2]string `json:"source"`
		View       bool      `json:"view,omitempty"`
		Folded     bool      `json:"folded,omitempty"`
		Parent     string    `json:"parent,omitempty"`
		Body       []byte    `json:"body,omitempty"` // bytes, as a body need not be UTF-8
		RoutedBody []byte    `json:"routed_body,omitempty"`
		References string    `json:"references,omitempty"`
		Origin     string    `json:"origin,omitempty"`
		Sharing    Sharing   `json:"sharing,omitempty"`
		History    bool      `json:"history,omitempty"`
		Kept       bool      `json:"kept,omitempty"`
	}
	storedSchema struct {
		Source    string   `json:"source"`
		Targets   []string `json:"targets,omitempty"`
		Charset   string   `json:"charset,omitempty"`
		Collation string   `json:"collation,omitempty"`
		Origin    string   `json:"origin,omitempty"`
	}
	storedIntent struct {
		ID         string        `json:"id"`
		Holder     string        `json:"holder,omitempty"`
		Futile     bool          `json:"futile,omitempty"`
		Release    []storedEntry `json:"release,omitempty"`
		Claim      []storedEntry `json:"claim,omitempty"`
		PutSchema  *storedSchema `json:"put_schema,omitempty"`
		DropSchema string        `json:"drop_schema,omitempty"`
		Vacate     []string      `json:"vacate,omitempty"`
		Origin     string        `json:"origin,omitempty"`
		Connection uint64        `json:"connection,omitempty"`
		WritesOnly bool          `json:"writes_only,omitempty"`
		Locks      string        `json:"locks,omitempty"`
		Partial    bool          `json:"partial,omitempty"`
		Witness    storedWitness `json:"witness,omitzero"`
	}
	storedWitness struct {
		Table       [2]string `json:"table"`
		Fingerprint string    `json:"fingerprint"`
		All         []string  `json:"all"`
	}
)

func encodeRecords(records []record) ([]store.Record, error) {
	encoded := make([]store.Record, len(records))
	for i, r := range records {
		stored := storedRecord{
			Unsure: r.unsure, Watched: r.watched, FirstLock: storeName(r.firstLock), Schema: (*storedSchema)(r.schema),
		}
		if r.entry != nil {
			stored.Entry = new(storeEntry(*r.entry))
		}
		if in := r.intent; in != nil {
			stored.Intent = &storedIntent{
				ID: in.id, Holder: in.holder, Origin: in.origin, Connection: in.connection, Locks: in.locks,
				Release: convert(in.Release, storeEntry), Claim: convert(in.Claim, storeEntry),
				PutSchema: (*storedSchema)(in.PutSchema), DropSchema: in.DropSchema, Vacate: in.Vacate,
				Futile: in.noEffect, Partial: in.partial, WritesOnly: in.WritesOnly,
				Witness: storedWitness{storeName(in.witness.table), in.witness.fingerprint, in.witness.all},
			}
		}
		value, err := json.Marshal(stored)
		if err != nil {
			return nil, err
		}
		encoded[i] = store.Record{Key: r.key(), Value: value, Deleted: r.deleted}
	}
	return encoded, nil
}

func decodeRecords(encoded []store.Record) ([]record, error) {
	records := make([]record, len(encoded))
	for i, e := range encoded {
		var stored storedRecord
		if err := json.Unmarshal(e.Value, &stored); err != nil {
			return nil, fmt.Errorf("a record cannot be read: %w", err)
		}
		r := record{
			unsure: stored.Unsure, watched: stored.Watched, firstLock: loadName(stored.FirstLock),
			schema:  (*SchemaRecord)(stored.Schema),
			deleted: e.Deleted, version: e.Version,
		}
		switch in := stored.Intent; {
		case stored.Entry != nil:
			r.entry = new(loadEntry(*stored.Entry))
		case in != nil:
			r.intent = newIntent(in.ID, in.Holder, Change{
				Release: convert(in.Release, loadEntry), Claim: convert(in.Claim, loadEntry),
				PutSchema: (*SchemaRecord)(in.PutSchema), DropSchema: in.DropSchema, Vacate: in.Vacate,
				WritesOnly: in.WritesOnly,
			})
			r.intent.noEffect, r.intent.origin = in.Futile, in.Origin
			r.intent.connection, r.intent.locks, r.intent.partial = in.Connection, in.Locks, in.Partial
			r.intent.witness = witness{loadName(in.Witness.Table), in.Witness.Fingerprint, in.Witness.All}
		case r.schema == nil:
			return nil, errors.New("a record is of no known type")
		}
		records[i] = r
	}
	return records, nil
}

func storeName(n Name) [2]string { return [2]string{n.Schema, n.Table} }
func loadName(n [2]string) Name  { return Name{n[0], n[1]} }

func storeEntry(e Entry) storedEntry {
	return storedEntry{
		e.Kind, storeName(e.Target), storeName(e.Source), e.View, e.Folded, e.Parent,
		[]byte(e.Body), []byte(e.RoutedBody), string(e.references), e.Origin, e.Sharing, e.History, e.Kept,
	}
}

func loadEntry(e storedEntry) Entry {
	return Entry{
		e.Kind, loadName(e.Target), loadName(e.Source), e.View, e.Folded, e.Parent,
		string(e.Body), string(e.RoutedBody), e.Origin, e.Sharing, e.History, e.Kept, references(e.References),
	}
}

func convert[From, To any](items []From, each func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = each(item)
	}
	return converted
}

package snapshot

import (
	"errors"
	"strings"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// The records of a copy exist only until it is done.
const (
	recordPrefix = "copy/"
	objectPrefix = recordPrefix + "object/"
	chunkPrefix  = recordPrefix + "chunk/"
)

// objectRecord claims a schema, table, view or routine on the target.
// That of a schema or a table is stored before the object is made.
type objectRecord struct {
	Type   string `json:"type"` // as DROP spells it
	Schema string `json:"schema"`
	Name   string `json:"name,omitempty"`
	// Target is where the rules sent a table.
	Target string `json:"target,omitempty"`
	// Definition is a table's body, or a schema's collation.
	Definition []byte `json:"definition,omitempty"`
	// Found says that the object was there already, without rows, so that it is not the copy's to drop.
	Found bool `json:"found,omitempty"`
}

// The types of object that need more than DROP and CREATE.
const (
	typeSchema = "DATABASE"
	typeTable  = "TABLE"
)

func (o objectRecord) name() routing.Name { return routing.Name{Schema: o.Schema, Table: o.Name} }

func (o objectRecord) key() string { return objectKey(o.Type, o.name()) }

func objectKey(kind string, name routing.Name) string {
	return sourcedef.RecordName(objectPrefix, kind, name.Schema, name.Table)
}

// chunkRecord is a range of a table. It commits with the rows, and again with their removal.
type chunkRecord struct {
	Schema  string        `json:"schema"`
	Table   string        `json:"table"`
	After   inspect.Bound `json:"after"`
	Through inspect.Bound `json:"through"`
	// Copied is nil while the target does not have all the rows, and Partial is then set if it may have some.
	Copied  *digest `json:"copied"`
	Partial bool    `json:"partial,omitempty"`
	// At is the snapshot that the rows are from.
	At binlog.Position `json:"at"`
}

// digest stands for a set of rows.
type digest struct {
	Rows int64  `json:"rows"`
	Sum  uint64 `json:"sum"` // of each row's hash
}

func (c chunkRecord) span() inspect.Range { return inspect.Range{After: c.After, Through: c.Through} }

func (c chunkRecord) key() string {
	return chunkKey(routing.Name{Schema: c.Schema, Table: c.Table}, c.After)
}

func chunkKey(table routing.Name, after inspect.Bound) string {
	return sourcedef.RecordName(chunkPrefix, append([]string{table.Schema, table.Table}, after...)...)
}

// records is what earlier rounds have left on the target.
type records struct {
	writer  *apply.Writer
	objects map[string]objectRecord
	chunks  map[string]chunkRecord
	byTable map[routing.Name][]chunkRecord
}

func loadRecords(w *apply.Writer) (*records, error) {
	saved, err := w.Checkpoints()
	if err != nil {
		return nil, err
	}
	objects, badObject := sourcedef.Records[objectRecord](saved, objectPrefix)
	chunks, badChunk := sourcedef.Records[chunkRecord](saved, chunkPrefix)
	r := &records{writer: w, objects: objects, chunks: chunks, byTable: map[routing.Name][]chunkRecord{}}
	for _, chunk := range chunks {
		name := routing.Name{Schema: chunk.Schema, Table: chunk.Table}
		r.byTable[name] = append(r.byTable[name], chunk)
	}
	return r, errors.Join(badObject, badChunk)
}

// Claimed reports whether an origin's checkpoints say that a copy has begun to fill a table.
func Claimed(saved map[string][]byte, table routing.Name) bool {
	return saved[objectKey(typeTable, table)] != nil
}

func (r *records) commit(checkpoints ...apply.Checkpoint) error {
	if err := r.writer.End(apply.Position{}, time.Time{}, checkpoints...); err != nil {
		return err
	}
	return r.writer.Flush()
}

func (r *records) put(objects ...objectRecord) error {
	var checkpoints []apply.Checkpoint
	for _, object := range objects {
		r.objects[object.key()] = object
		checkpoints = append(checkpoints, r.writer.Saved(object.key(), sourcedef.NewRecord(object)))
	}
	return r.commit(checkpoints...)
}

func (r *records) remove(object objectRecord) error {
	delete(r.objects, object.key())
	return r.commit(r.writer.Saved(object.key(), nil))
}

// forgetChunks also ends the writer's open transaction.
func (r *records) forgetChunks(table routing.Name) error {
	var checkpoints []apply.Checkpoint
	for _, chunk := range r.byTable[table] {
		checkpoints = append(checkpoints, r.writer.Saved(chunk.key(), nil))
		delete(r.chunks, chunk.key())
	}
	delete(r.byTable, table)
	return r.commit(checkpoints...)
}

// removal returns what deletes every record that the target has now.
func (r *records) removal() (checkpoints []apply.Checkpoint, err error) {
	saved, err := r.writer.Checkpoints()
	for name := range saved {
		if strings.HasPrefix(name, recordPrefix) {
			checkpoints = append(checkpoints, r.writer.Saved(name, nil))
		}
	}
	return checkpoints, err
}

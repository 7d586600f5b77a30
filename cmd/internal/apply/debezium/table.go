package debezium

import (
	"slices"
	"strconv"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// table is what a stream knows of one source table.
type table struct {
	source, target routing.Name
	routed         bool   // a rule sends it there
	lock           string // what the stream has locked for it
	// keepsRows is set if the target may hold rows that the source has removed, which no snapshot brings back.
	keepsRows bool
	// needsBefore is set if a history or a conflict rule reads more of an old row than its key.
	needsBefore bool

	// These name its rows in the status tables.
	id                      uint64
	statusKey, statusValues string

	progress
	reading  reading
	previous position // of its latest event in the input

	chunk     chunk // the newest of its window
	chunkKey  string
	fullChunk []entry // the one before it, if this stream has filled that
	recall    *recall // nil unless an event has been behind of late
	inOrder   int     // how many events have come since one was
	// unproven is set once an event from before the window has been taken for a repeat unchecked.
	unproven bool

	layouts       [3]*layout // of its latest insert, update and delete
	checkedDelete bool
	warnedOfTwins bool
}

// table locks a table until the stream ends or is released, and reads its progress. It claims nothing,
// since the events at hand may be repeats about a table that is long gone.
func (s *Stream) table(source routing.Name) (*table, error) {
	if t := s.tables[source]; t != nil {
		return t, nil
	}
	target, rule, err := s.router.Route(source)
	if err != nil {
		return nil, err
	}
	policy, err := s.router.Policy(source)
	if err != nil {
		return nil, err
	}
	t := &table{
		source: source, target: target, routed: rule > 0, lock: target.String(),
		keepsRows: filtersRemovals(s.router, source), needsBefore: policy != routing.Policy{},
	}
	if policy.Merge || policy.Sharing() == routing.ByKey {
		t.lock += " for " + source.String() + " of origin " + strconv.Quote(s.router.Origin())
	}
	if err := s.writer.Lock(t.lock); err != nil {
		return nil, err
	}
	s.tables[source] = t
	if err := s.store.load(t); err != nil {
		return nil, err
	}
	if s.options.DryRun != nil {
		// It writes no window, so it must not forget what it adds.
		t.recall, err = s.store.readWindow(t)
	}
	return t, err
}

// keyed reports whether its latest insert had a key. It is false if there was none.
func (t *table) keyed() bool { return t.layouts[0] != nil && t.layouts[0].plan.Keyed() }

func (t *table) setChunk(c chunk) {
	t.chunk, t.chunkKey = c, t.statusKey+" "+strconv.FormatUint(c.number, 10)
}

// remember adds an applied event to the window. floor is the table's position before it.
func (t *table) remember(e entry, floor position) {
	if len(t.chunk.entries) == chunkSize {
		t.fullChunk = t.chunk.entries
		t.setChunk(chunk{t.chunk.number + 1, floor, make([]entry, 0, chunkSize)})
	}
	t.chunk.entries = append(t.chunk.entries, e)
	if t.recall != nil {
		t.recall.extend(t.chunk)
	}
}

var removals = []routing.Event{
	routing.EventDelete, routing.EventTruncateTable, routing.EventDropTable, routing.EventDropSchema,
	routing.EventTruncatePartition, routing.EventDropPartition, routing.EventExchangePartition,
}

// filtersRemovals reports whether a filter ignores any of the ways in which a table loses rows.
func filtersRemovals(router *routing.Router, source routing.Name) bool {
	return slices.ContainsFunc(removals, func(e routing.Event) bool { return router.Ignores(source, e) }) ||
		router.IgnoresSQL(source, []byte("TRUNCATE TABLE "+sqltext.Name(source))) ||
		router.IgnoresSQL(source, []byte("DROP TABLE "+sqltext.Name(source)))
}

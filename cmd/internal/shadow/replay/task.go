package replay

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/footprint"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
)

// maxAccesses is how many a task may have before it is ordered by whole tables.
const maxAccesses = 1000

// client is what the replay knows of one login.
type client struct {
	// These belong to the scheduler.
	state    State // after its last task
	last     *task
	prepared map[uint32]*prepared

	link *link // belongs to the task that is running; nil if there is none
}

// prepared is a statement of COM_STMT_PREPARE.
type prepared struct {
	text       []byte
	parameters int
	pattern    *footprint.Pattern // nil until needed
}

// task is the replay of one entry. Only the scheduler touches it before it starts and after done is closed.
type task struct {
	offset, end int64 // in the stream
	kind        record.Kind
	placed      record.Time
	unit        *record.Unit // nil for other kinds, which have nothing to run

	client        *client
	rules         *Rules
	before, after State
	steps         []step
	// shift turns a recorded time into the time at which a paced replay is due.
	shift pacing

	// start holds what must happen before its first statement.
	start []gate
	// read is closed after the step lastRead, and done at the end.
	read, done chan struct{}
	lastRead   int

	writes, changesState bool
	// barrier is set if it must run alone. cautious is set if it cannot be tried twice,
	// so it must have its tables to itself from the start.
	barrier, cautious bool
	// resumed is set if later units may have run before a restart, so that its outcomes say nothing.
	resumed bool
	// inDoubt is set if it is not known whether the shadow has committed it.
	inDoubt  bool
	finished bool // as far as the scheduler has heard
}

// release lets go of a retired task's statements, since an idle client still points to it.
func (t *task) release() {
	t.steps, t.start = nil, nil
	if t.unit != nil {
		t.unit.Requests = nil
	}
}

// step is the replay of one request.
type step struct {
	request *record.Request
	footprint.Footprint
	text       []byte // of the statement, also if it is prepared
	parameters []wire.Value
	skip       record.Skip
	// waits holds what must happen before it.
	waits               []gate
	disputed, unordered bool

	answered, timedOut bool
	answer             answer
	answeredAt         record.Time
	finding            finding
}

// isPlainRead reports whether leaving the step out changes nothing for later ones.
func (s *step) isPlainRead() bool {
	statement := s.request.Statement
	return statement != nil && statement.Verb == "SELECT" && !s.Writes() && !statement.Has(profile.Variables) &&
		!strings.Contains(strings.ToUpper(statement.Shape), "SQL_CALC_FOUND_ROWS")
}

func (s *step) isRun() bool {
	return s.skip == record.NotSkipped && !s.request.Flags.Has(record.Unanswered)
}

// planner makes the steps of tasks.
type planner struct {
	options *Options
	parser  footprint.Parser
}

// plan fills in a task's steps, and what follows from them. It fails only if the shadow is out of reach.
func (p *planner) plan(t *task, fenced bool) error {
	t.before, t.after, t.steps = t.client.state, t.client.state, make([]step, len(t.unit.Requests))
	accesses, irreversible := 0, false
	for i := range t.steps {
		r, s := &t.unit.Requests[i], &t.steps[i]
		s.request, s.skip = r, r.Skipped
		if s.skip != record.NotSkipped {
			continue
		}
		if err := p.describe(t, s, fenced); err != nil {
			return err
		}
		s.skip = p.selection(s)
		if !s.isRun() {
			continue
		}
		next, changed := t.after.after(r)
		t.after, t.changesState = next, t.changesState || changed
		t.after.followID(s)
		t.writes, t.barrier = t.writes || s.Writes(), t.barrier || s.Unknown
		accesses, irreversible = accesses+len(s.Accesses), irreversible || s.Irreversible || s.MakesIDs
	}
	t.after.Open = t.unit.Ending == record.LeaveOpen && !t.barrier && !p.options.ReadsOnly
	cannotStartOver := t.after.AssignsGTIDs || t.changesState && len(t.after.Temporary) > 0
	t.cautious = irreversible || cannotStartOver || accesses > maxAccesses
	return nil
}

func (p *planner) describe(t *task, s *step, fenced bool) (err error) {
	r := s.request
	if isPrepare(r) {
		t.client.notePrepared(r)
	}
	if r.Statement == nil {
		return nil
	}
	pattern := p.patternOf(t.client, s)
	s.Footprint, err = footprint.Of(footprint.Statement{
		Request: r, Pattern: pattern, Parameters: s.parameters, Router: t.rules.shadow.Router, Fenced: fenced,
	}, p.options.Catalog)
	return err
}

func (c *client) notePrepared(r *record.Request) {
	c.prepared[r.Prepared.ID] = &prepared{text: slices.Clone(r.Command[1:]), parameters: r.Prepared.Parameters}
}

// forgetPrepared follows a task's commands that end prepared statements.
func (c *client) forgetPrepared(t *task) {
	if !t.changesState || len(c.prepared) <= len(t.after.Log) {
		return
	}
	kept := map[uint32]*prepared{}
	for _, r := range t.after.Log {
		if isPrepare(r) {
			kept[r.Prepared.ID] = c.prepared[r.Prepared.ID]
		}
	}
	c.prepared = kept
}

// patternOf also gives the step its text and parameters.
func (p *planner) patternOf(c *client, s *step) *footprint.Pattern {
	r := s.request
	parse := func() *footprint.Pattern {
		if len(r.Statement.Uses) == 0 || r.Statement.Has(profile.Defines) {
			return &footprint.Pattern{}
		}
		return p.parser.Parse(s.text, r.Flags.Has(record.NoBackslashEscapes))
	}
	if r.Command[0] == mysql.COM_QUERY {
		s.text = r.Command[1:]
		return parse()
	}
	id, _ := wire.ParseStatementID(r.Command)
	statement := c.prepared[id]
	if statement == nil {
		return &footprint.Pattern{}
	}
	s.text = statement.text
	if statement.pattern == nil {
		statement.pattern = parse()
	}
	if execute, err := wire.ParseExecute(r.Command, statement.parameters, 0); err == nil && r.LongData == nil {
		if values, err := execute.Values(); err == nil {
			s.parameters = values
		}
	}
	return statement.pattern
}

// selection says why the options leave a step out, if they do.
func (p *planner) selection(s *step) record.Skip {
	statement := s.request.Statement
	switch {
	case statement == nil:
		return record.NotSkipped
	case p.options.ReadsOnly && !suitsReplica(s):
		return record.NotRead
	case p.options.SampleRate < 1 && s.isPlainRead() && rand.Float64() >= p.options.SampleRate:
		return record.Unsampled
	}
	return record.NotSkipped
}

// suitsReplica reports whether a statement neither writes nor locks, nor would let later ones do so.
func suitsReplica(s *step) bool {
	statement := s.request.Statement
	if s.Unknown || slices.ContainsFunc(s.Accesses, func(a footprint.Access) bool { return a.Mode >= footprint.Lock }) {
		return false
	}
	shape := strings.ToUpper(statement.Shape)
	allowsWrites := statement.Has(profile.SetsGTID) ||
		strings.Contains(shape, "READ WRITE") || strings.Contains(shape, "READ_ONLY")
	return statement.Verb == "SELECT" || isSetting(statement) && !allowsWrites
}

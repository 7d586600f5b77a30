package routing_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

var (
	schedules = flag.Uint64("schedules", 400, "how many schedules the simulation explores")
	firstSeed = flag.Uint64("seed", 0, "the seed of its first schedule")
)

// TestSimulation drives the real rewriter and ledger against a model server, with one schedule for each seed.
// No statement may touch another source's table, and no name may stay blocked.
func TestSimulation(t *testing.T) {
	rules := []*routing.Router{
		routerOf(t, "sales.*=archive", "crm.*=archive"),
		routerOf(t, "sales.c=attic", "sales.*=archive", "crm.*=archive"),
	}
	events, faults := map[string]int{}, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(t, seed, rules, events)
			if s.explore(); s.fault == "" {
				return
			}
			kind, _, _ := strings.Cut(s.fault, ":")
			if faults[kind]++; faults[kind] == 1 {
				t.Logf("seed %d: %s\n%s", seed, s.fault, s.history())
			}
		})
	}
	if len(faults) > 0 {
		t.Fatalf("schedules with a fault: %v", faults)
	}
	t.Logf("in %d schedules: %v", *schedules, events)
	for _, event := range []string{
		"CREATE TABLE", "DROP TABLE", "DROP DATABASE", "RENAME TABLE", "DELETE FROM", "SELECT 1",
		"crash", "break", "reload", "cut", "rewind", "orphan",
	} {
		if events[event] == 0 && *schedules > 100 {
			t.Errorf("no schedule had a %s", event)
		}
	}
}

const (
	simulatedLease = time.Second
	simulatedCache = 64 << 10
	stepsEach      = 70
)

// simulation is one schedule. Between its steps every goroutine is blocked.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	rules  []*routing.Router
	events map[string]int

	mu      sync.Mutex
	step    int
	server  *server
	disk    *disk
	backup  *diskState
	lease   time.Duration // 0 for one proxy with a ledger of its own
	proxies []*proxy
	clients []*client
	current *routing.Router
	trace   [][]any
	fault   string
}

type proxy struct {
	link     *link
	ledger   *routing.Ledger
	rewriter *rewrite.Rewriter
}

func newSimulation(t *testing.T, seed uint64, rules []*routing.Router, events map[string]int) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 15)), rules: rules, events: events, disk: newDisk()}
	s.server = &server{
		tables: map[routing.Name]modelTable{}, locks: map[uint32][]routing.Name{}, open: map[uint32]bool{},
		violated: s.violated,
	}
	s.current = rules[0]
	s.populate()
	if seed%4 == 0 {
		s.lease = simulatedLease
		s.proxies = append(s.proxies, s.startProxy())
	}
	s.proxies = append(s.proxies, s.startProxy())
	for i := range 4 {
		s.clients = append(s.clients, s.connect(s.proxies[i%len(s.proxies)]))
	}
	return s
}

// populate starts most schedules with some tables, since the faults need them.
func (s *simulation) populate() {
	var change routing.Change
	for _, table := range simulatedTables {
		if s.random.IntN(4) > 0 {
			source := routing.Name{Schema: simulatedSchemas[s.random.IntN(2)], Table: table}
			target := routing.Name{Schema: "archive", Table: table}
			s.server.tables[target] = modelTable{source, -1 - len(change.Claim)}
			change.Claim = append(change.Claim, routing.Entry{Source: source, Target: target})
		}
	}
	ledger, err := routing.OpenOn(&link{disk: s.disk}, 0)
	must(s.t, err)
	commit(s.t, ledger, change)
	commit(s.t, ledger, routing.Change{DropSchema: "none"}) // which is not lazy
}

func (s *simulation) note(words ...any) { s.trace = append(s.trace, words) }

func (s *simulation) history() string {
	var text strings.Builder
	for _, words := range s.trace {
		fmt.Fprintln(&text, words...)
	}
	return text.String()
}

func (s *simulation) violated(format string, args ...any) {
	if s.fault == "" {
		s.fault = fmt.Sprintf(format, args...)
		s.note("!!!", s.fault)
	}
}

func (s *simulation) startProxy() *proxy {
	p := &proxy{link: &link{disk: s.disk, shared: s.lease > 0}}
	var err error
	p.ledger, err = routing.OpenOn(p.link, s.lease)
	must(s.t, err)
	p.rewriter = rewrite.New(s.current, rewrite.Options{Ledger: p.ledger, CacheBytes: simulatedCache})
	return p
}

func (s *simulation) connect(p *proxy) *client {
	c := &client{world: s, proxy: p, id: s.server.connect(), rules: p.rewriter, work: make(chan statement, 1)}
	c.session = p.rewriter.NewSession("8.4.2", c)
	go c.run()
	return c
}

// yield lets every goroutine run until it is blocked, after some time has passed.
func (s *simulation) yield(pause time.Duration) {
	s.step++
	s.mu.Unlock()
	time.Sleep(pause)
	synctest.Wait()
	s.mu.Lock()
}

func (s *simulation) explore() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < stepsEach && s.fault == ""; i++ {
		s.act()
		s.yield(0)
	}
	s.calmDown()
	if s.fault == "" {
		s.checkNames()
	}
	for _, p := range s.proxies {
		s.kill(p)
	}
}

func (s *simulation) act() {
	c := s.clients[s.random.IntN(len(s.clients))]
	switch luck := s.random.IntN(100); {
	case luck < 1:
		s.happens("crash", c)
		s.restart(c.proxy)
	case luck < 3:
		s.happens("break", c)
		c.lose()
		s.clients[slices.Index(s.clients, c)] = s.connect(c.proxy)
	case luck < 4 && s.lease == 0:
		s.reload(c.proxy)
	case luck < 5 && s.lease > 0:
		s.disturbStore(c)
	case luck < 9:
		s.passTime(time.Duration([]int{10, 10, 10, 120, 120, 2500}[s.random.IntN(6)]) * time.Millisecond)
	case luck < 60 && c.current == nil:
		next := randomStatement(s.random, s.server.tables)
		s.note(c, "starts", next.sql)
		c.start(next)
	default:
		s.advance(true)
		s.hurryLookUps()
	}
}

func (s *simulation) happens(event string, to ...any) {
	s.events[event]++
	s.note(event, to)
}

// passTime first sends what is ready: a proxy that freezes between its last check and its write is not modelled.
func (s *simulation) passTime(pause time.Duration) {
	const slice = 100 * time.Millisecond
	s.note(pause, "pass")
	for ; pause > 0; pause -= slice {
		for _, c := range s.clients {
			if c.unsent != nil && s.lease > 0 {
				s.send(c)
			}
		}
		s.yield(min(pause, slice))
	}
}

func (s *simulation) send(c *client) {
	c.awaited, c.unsent = c.unsent, nil
	c.awaited.sent = s.step
	s.server.receive(c.awaited)
}

// advance moves one request or reply on, and reports whether there was one. If it may dawdle,
// it favours the proxy's look-ups, so that clients' statements stay queued for long.
func (s *simulation) advance(dawdles bool) bool {
	var moves []func()
	for _, c := range s.clients {
		if c.unsent != nil {
			moves = append(moves, func() { s.send(c) })
		}
		if c.answer != nil {
			moves = append(moves, c.deliver)
		}
	}
	for _, r := range s.server.queue {
		if s.server.canRun(r) && (!dawdles || s.server.open[r.connection] || s.random.IntN(8) == 0) {
			moves = append(moves, func() { s.execute(r) })
		}
	}
	if len(moves) > 0 {
		moves[s.random.IntN(len(moves))]()
	}
	return len(moves) > 0
}

// hurryLookUps mostly lets the proxy's own questions through at once, which leaves more steps for statements.
func (s *simulation) hurryLookUps() {
	for _, c := range s.clients {
		for r := c.unsent; r != nil && r.isLookUp() && s.random.IntN(5) > 0; r = c.unsent {
			if s.send(c); !s.server.canRun(r) {
				break
			}
			s.execute(r)
			c.deliver()
			s.yield(0)
		}
	}
}

func (s *simulation) execute(r *request) {
	answer := s.server.run(r)
	s.note("the server runs for", r.connection, r.sql, answer.rows, answer.err)
	if i := slices.IndexFunc(s.clients, func(c *client) bool { return c.awaited == r }); i >= 0 {
		s.clients[i].answer = &answer
	} else {
		s.happens("orphan")
	}
}

// ended is called when a client has its answer.
func (s *simulation) ended(c *client, err error) {
	s.note(c, "ends", c.current.sql, err)
	if words := strings.Fields(c.current.sql); err == nil && len(words) > 1 {
		s.events[words[0]+" "+words[1]]++
	}
	for _, table := range s.server.tables {
		if err == nil && table.source.Schema == c.current.schema && table.created < c.began {
			s.violated("survivor: %s outlived %s", table.source, c.current.sql)
		}
	}
	c.current, c.finished = nil, err
}

func (s *simulation) kill(p *proxy) {
	p.link.set(&p.link.cut, true)
	for _, c := range s.clients {
		if c.proxy == p {
			c.lose()
		}
	}
	s.mu.Unlock()
	_ = p.ledger.Close() // Its link is cut, so it changes nothing.
	synctest.Wait()
	s.mu.Lock()
}

func (s *simulation) restart(p *proxy) {
	s.kill(p)
	fresh := s.startProxy()
	s.proxies[slices.Index(s.proxies, p)] = fresh
	for i, c := range s.clients {
		if c.proxy == p {
			s.clients[i] = s.connect(fresh)
		}
	}
}

func (s *simulation) reload(p *proxy) {
	next := s.rules[1-slices.Index(s.rules, s.current)]
	if p.ledger.Enforce(next) == nil {
		s.happens("reload", next.Rules()[0].Matcher)
		s.current, p.rewriter = next, rewrite.New(next, rewrite.Options{Ledger: p.ledger, CacheBytes: simulatedCache})
	}
}

func (s *simulation) disturbStore(c *client) {
	switch link := c.proxy.link; s.random.IntN(4) {
	case 0:
		s.happens("cut", c, !link.cut)
		link.set(&link.cut, !link.cut)
	case 1:
		s.happens("lost reply", c)
		link.set(&link.losesReply, true)
	default:
		if s.backup == nil {
			s.backup = new(s.disk.backUp())
		} else {
			s.rewind(c.proxy)
		}
	}
}

// rewind restores the store while one proxy is away. The operator brings it in line with the target, and the
// other proxy writes past the version that the first has seen. What was in flight has ended by then.
func (s *simulation) rewind(away *proxy) {
	s.calmDown()
	s.happens("rewind")
	away.link.set(&away.link.cut, true)
	s.passTime(s.lease)
	other := s.proxies[1-slices.Index(s.proxies, away)]
	s.kill(other)
	seen := s.disk.backUp().version
	s.disk.restore(*s.backup)
	s.backup = nil
	s.mu.Unlock()
	s.adopt(seen)
	s.mu.Lock()
	s.restart(other)
	away.link.set(&away.link.cut, false)
	for range stepsEach / 2 {
		if s.random.IntN(2) == 0 {
			s.advance(false)
		} else if c := s.clients[s.random.IntN(len(s.clients))]; c.current == nil {
			c.start(randomStatement(s.random, s.server.tables))
		}
		s.yield(0)
	}
	s.restart(away)
}

func (s *simulation) adopt(pastVersion uint64) {
	ledger := s.startProxy().ledger
	time.Sleep(4 * s.lease)
	_, err := ledger.Settle(func(routing.Entry) (bool, error) { return false, nil })
	must(s.t, err)
	commit(s.t, ledger, routing.Change{Release: ledger.Entries()})
	for target, table := range s.server.tables {
		commit(s.t, ledger, routing.Change{Claim: []routing.Entry{{Source: table.source, Target: target}}})
	}
	for s.disk.backUp().version <= pastVersion {
		commit(s.t, ledger, routing.Change{DropSchema: "none"})
	}
	must(s.t, ledger.Close())
}

// calmDown mends the links, and lets every transaction and statement end.
func (s *simulation) calmDown() {
	for _, p := range s.proxies {
		p.link.set(&p.link.cut, false)
		p.link.set(&p.link.losesReply, false)
	}
	isBusy := func(c *client) bool { return c.current != nil }
	for began := time.Now(); slices.ContainsFunc(s.clients, isBusy) || len(s.server.queue) > 0; {
		clear(s.server.locks)
		if s.advance(false) {
			s.yield(0)
		} else {
			s.yield(50 * time.Millisecond)
		}
		if time.Since(began) > 2*time.Minute {
			s.violated("hang: a statement never ended")
			return
		}
	}
	clear(s.server.locks)
}

// checkNames reads every name of every source. Each must reach its own table, or be refused only for another's.
func (s *simulation) checkNames() {
	c := s.clients[s.random.IntN(len(s.clients))]
	for _, table := range simulatedTables {
		for _, schema := range simulatedSchemas {
			source := routing.Name{Schema: schema, Table: table}
			for began := time.Now(); !s.answersTruly(c, source) && s.fault == ""; s.yield(simulatedLease) {
				if time.Since(began) > 10*simulatedLease {
					s.violated("blocked: reading %s ends with %v, while the server has %v",
						source, c.finished, s.server.tables)
				}
			}
		}
	}
	for _, target := range slices.Collect(maps.Keys(s.server.tables)) {
		source := s.server.tables[target].source
		if routed, _, _ := s.current.Route(source); routed != target {
			s.violated("misplaced: %s is at %s", source, target)
		}
	}
}

func (s *simulation) answersTruly(c *client, source routing.Name) bool {
	c.start(write("SELECT 1 FROM ?", source))
	s.yield(0)
	s.calmDown()
	target, _, _ := s.current.Route(source)
	switch table, exists := s.server.tables[target]; {
	case !exists:
		return mysqlerr.HasCode(c.finished, mysql.ER_NO_SUCH_TABLE)
	case table.source == source:
		return c.finished == nil
	}
	return errors.Is(c.finished, routing.ErrTableRouteConflict)
}

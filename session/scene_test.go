package session

import (
	"context"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/internal/wiretest"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scene is one session between a scripted client and a scripted target.
type scene struct {
	t       *testing.T
	loops   *transport.Loops
	target  *wiretest.Target
	options atomic.Pointer[Options]

	client  *wiretest.Peer
	session *Session
	ended   chan Ending
}

// eachTransport runs a test on a plain goroutine and on an event loop. sales.* is routed to archive.sales_{table}.
func eachTransport(t *testing.T, test func(*testing.T, *scene), configure ...func(*wiretest.Target)) {
	for count, name := range []string{"goroutine", "loop"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			loops, err := transport.StartLoops(count)
			must(t, err)
			t.Cleanup(loops.Close)
			s := &scene{t: t, loops: loops, target: wiretest.NewTarget(t, configure...)}
			s.options.Store(&Options{Target: Target{Address: s.target.Address}})
			s.routeTo("archive")
			test(t, s)
		})
	}
}

func (s *scene) change(edit func(*Options)) {
	options := *s.options.Load()
	edit(&options)
	s.options.Store(&options)
}

func (s *scene) routeTo(schema string) {
	router, err := routing.New(routing.Config{
		Rules: []routing.Rule{{Matcher: []string{"sales.*"}, TargetSchema: schema, TargetTable: "sales_{table}"}},
	})
	must(s.t, err)
	s.change(func(o *Options) { o.Rewriter = rewrite.New(router, rewrite.Options{}) })
}

// connect starts a session, and returns its client.
func (s *scene) connect() *wiretest.Peer {
	near, far, err := transport.Pipe()
	must(s.t, err)
	socket, start := s.loops.Adopt(far)
	session, ended, done := New(socket, s.options.Load), make(chan Ending, 1), make(chan struct{})
	ctx, cutOff := context.WithCancel(context.Background())
	start(func() {
		defer close(done)
		ended <- session.Run(ctx)
	})
	s.t.Cleanup(func() {
		cutOff()
		<-done
	})
	s.client, s.session, s.ended = wiretest.NewClient(s.t, near), session, ended
	return s.client
}

func (s *scene) logIn() *wiretest.Peer { return s.connect().LogIn(wire.Login{}) }

// wantLast checks the latest commands that the target got.
func (s *scene) wantLast(commands ...string) {
	s.t.Helper()
	all := s.target.Commands()
	equal(s.t, all[max(len(all)-len(commands), 0):], commands)
}

func (s *scene) awaitState(state string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); s.session.Info().State != state; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("the session is %s, not %s", s.session.Info().State, state)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}

package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tableroute/tableroute/internal/shapestats"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/internal/wiretest"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// settingsFor routes sales.* to a schema on the target.
func settingsFor(t *testing.T, target, schema string) Settings {
	rule := routing.Rule{Matcher: []string{"sales.*"}, TargetSchema: schema, TargetTable: "{table}"}
	router, err := routing.New(routing.Config{Rules: []routing.Rule{rule}})
	must(t, err)
	return Settings{Router: router, Session: session.Options{Target: session.Target{Address: target}}}
}

func serve(t *testing.T, settings Settings) *Proxy {
	p, err := Listen(Options{Listen: "127.0.0.1:0", EventLoops: 2}, settings)
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { p.Serve(t.Context()) })
	t.Cleanup(serving.Wait)
	return p
}

func reload(p *Proxy, settings Settings) error {
	return p.Reload(func() (Settings, error) { return settings, nil })
}

func logIn(t *testing.T, p *Proxy) *wiretest.Peer {
	return wiretest.Dial(t, p.Addr().String()).LogIn(wire.Login{})
}

func get(ctx context.Context, p *Proxy, path string) *httptest.ResponseRecorder {
	page := httptest.NewRecorder()
	p.adminPages(ctx).ServeHTTP(page, httptest.NewRequest(http.MethodGet, path, nil))
	return page
}

func TestNoStatementRunsDuringAMoveOrUnderTheOldRulesAfterIt(t *testing.T) {
	target := wiretest.NewTarget(t)
	p := serve(t, settingsFor(t, target.Address, "s0"))
	var place, statements atomic.Int32 // place is negative during a move
	const moves = 10
	for schema := range int32(moves + 1) {
		target.On(fmt.Sprintf("\x03SELECT 1 FROM `s%d`", schema), func(peer *wiretest.Peer) {
			if place.Load() != schema {
				t.Errorf("a statement for place %d arrived at %d", schema, place.Load())
			}
			statements.Add(1)
			peer.Send(wiretest.OK(0))
		})
	}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for range 4 {
		client := logIn(t, p)
		clients.Go(func() {
			for ctx.Err() == nil {
				if reply := client.Do("\x03SELECT 1 FROM sales.t"); len(reply) != 1 || reply[0] != wiretest.OK(0) {
					t.Errorf("a client got %q", reply)
					return
				}
			}
		})
	}
	for next := int32(1); next <= moves; next++ {
		for goal := statements.Load() + 8; statements.Load() < goal && !t.Failed(); {
			time.Sleep(time.Millisecond)
		}
		settings := settingsFor(t, target.Address, fmt.Sprint("s", next))
		settings.HoldTimeout = time.Minute
		settings.Move = func() error {
			place.Store(-1)
			time.Sleep(2 * time.Millisecond) // a chance for a statement to slip through
			place.Store(next)
			return nil
		}
		must(t, reload(p, settings))
	}
}

func TestARefusedReloadChangesNothing(t *testing.T) {
	target := wiretest.NewTarget(t)
	p := serve(t, settingsFor(t, target.Address, "old"))
	client := logIn(t, p)
	next := settingsFor(t, target.Address, "new")
	next.OnAdopt = func() { t.Error("the settings were adopted") }
	wantRefusal := func(settings Settings, reason string) {
		t.Helper()
		if err := reload(p, settings); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
		client.Do("\x03SELECT 1 FROM sales.t")
		if commands := target.Commands(); !strings.Contains(commands[len(commands)-1], "`old`") {
			t.Errorf("the target got %q", commands)
		}
	}
	next.Move, next.HoldTimeout = func() error { return errors.New("the move failed") }, time.Minute
	wantRefusal(next, "the move failed")

	client.Do("\x03BEGIN")
	next.HoldTimeout = 10 * time.Millisecond
	wantRefusal(next, "nothing was moved")
	client.Do("\x03COMMIT")

	next.Move, next.Session.Target.Address = nil, p.Addr().String()
	wantRefusal(next, ErrOwnAddress.Error())
}

func TestTheProxysOwnAddressIsRecognisedInEverySpelling(t *testing.T) {
	loopback, everywhere := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 9}, &net.TCPAddr{IP: net.IPv6zero, Port: 9}
	for _, test := range []struct {
		target string
		own    net.Addr
		want   bool
	}{
		{"127.0.0.1:9", loopback, true}, {"localhost:9", loopback, true}, {"127.0.0.2:9", everywhere, true},
		{"127.0.0.1:10", loopback, false}, {"127.0.0.2:9", loopback, false}, {"/run/mysql.sock", loopback, false},
	} {
		if got := reaches(test.target, test.own); got != test.want {
			t.Errorf("%s reaches %s: got %v", test.target, test.own, got)
		}
	}
	socket := t.TempDir() + "/s"
	if _, err := Listen(Options{Listen: socket}, settingsFor(t, socket, "s")); !errors.Is(err, ErrOwnAddress) {
		t.Errorf("got %v for its own socket", err)
	}
}

func TestReadinessAnswersWhileTheTargetIsSilent(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	p := serve(t, settingsFor(t, silent.Addr().String(), "s"))
	if page := get(t.Context(), p, "/readyz"); page.Code != http.StatusServiceUnavailable {
		t.Errorf("got %d %s", page.Code, page.Body)
	}
}

func TestACheckThatHangsRunsOnceAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	var check sharedCheck
	var runs atomic.Int32
	for range 3 {
		err := check.run("the ledger", 0, func() error {
			runs.Add(1)
			<-t.Context().Done()
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "the ledger has not answered") || runs.Load() > 1 {
			t.Errorf("got %v after %d runs", err, runs.Load())
		}
	}
}

func TestTheAdminPortListsShapes(t *testing.T) {
	target := wiretest.NewTarget(t)
	p := serve(t, settingsFor(t, target.Address, "s"))
	client := logIn(t, p)
	for _, sql := range []string{"DO 1", "DO 2", "BEGIN"} {
		client.Do("\x03" + sql)
	}
	var report shapestats.Report
	must(t, json.Unmarshal(get(t.Context(), p, "/shapes?limit=1").Body.Bytes(), &report))
	if len(report.Busiest) != 1 || report.Busiest[0].Shape != "DO ?" || report.Busiest[0].Count != 2 {
		t.Errorf("got %+v", report)
	}
	if page := get(t.Context(), p, "/shapes?limit=x"); page.Code != http.StatusBadRequest {
		t.Errorf("a bad limit got %d", page.Code)
	}
}

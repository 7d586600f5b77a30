package session

import (
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wiretest"
	"github.com/tableroute/tableroute/routing"
)

func needsHangUps(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports a hang-up without a read")
	}
}

func TestEachEndingIsToldApart(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.connect().Close()
		equal(t, <-s.ended, Probed)
		equal(t, string(s.target.Logins()[0].User), probeUser)

		s.logIn().Start("\x01")
		equal(t, <-s.ended, Closed)

		contains(t, s.logIn().Do("\x17\x01")[0], string(ErrBadPacket))
		equal(t, <-s.ended, ClientFault)

		s.target.On("\x03COMMIT", (*wiretest.Peer).Close)
		equal(t, s.logIn().Do("\x03COMMIT"), nil) // no invented answer
		equal(t, <-s.ended, TargetFault)
	})
}

func TestAnIdleClientGetsTheTargetsFinalError(t *testing.T) {
	needsHangUps(t)
	eachTransport(t, func(t *testing.T, s *scene) {
		timedOut := wiretest.Err(4031, "inactivity")
		s.target.On("\x0e", func(p *wiretest.Peer) {
			p.Send(ok)
			p.Start(timedOut)
			p.Close()
		})
		client := s.logIn()
		equal(t, client.Do("\x0e"), []string{ok})
		equal(t, client.Read(), timedOut)
		equal(t, <-s.ended, TargetFault)
	})
}

func TestAClientThatStopsSendingIsAnsweredAndThenPassedOn(t *testing.T) {
	needsHangUps(t)
	eachTransport(t, func(t *testing.T, s *scene) {
		s.target.On("\x03DO 2", func(p *wiretest.Peer) {
			equal(t, p.Read(), "") // returns once the proxy has closed its sending side
			_ = p.Conn.Send([]byte(ok))
		})
		client := s.logIn()
		for range 200 {
			client.Start("\x03DO 1")
		}
		client.Start("\x03DO 2")
		must(t, client.Conn.Socket().(*net.UnixConn).CloseWrite())
		for range 201 {
			client.Conn.SetSequence(1)
			equal(t, client.Read(), ok)
		}
		<-s.ended
		equal(t, s.session.target.ClientLeft(), true)
	})
}

func TestAClientThatIsGoneIsNotWaitedFor(t *testing.T) {
	needsHangUps(t)
	eachTransport(t, func(t *testing.T, s *scene) {
		arrived := make(chan struct{})
		s.target.On("\x03DO", func(*wiretest.Peer) { close(arrived) })
		s.logIn().Start("\x03DO 1")
		<-arrived
		equal(t, s.session.Info().Shape, "DO ?")
		s.client.Close()
		equal(t, <-s.ended, ClientFault)
	})
}

func TestADrainWaitsForTheTransaction(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.logIn()
		s.awaitState("idle")
		s.session.Drain()
		equal(t, <-s.ended, Drained)

		s.logIn().Do("\x03BEGIN")
		s.session.Drain()
		equal(t, s.client.Do("\x03DO 1"), []string{wiretest.OK(mysql.SERVER_STATUS_IN_TRANS)})
		equal(t, s.client.Do("\x03COMMIT"), []string{ok})
		equal(t, <-s.ended, Drained)
	})
}

func TestAHoldLetsLocksGoAndThenStopsCommands(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		for start, end := range map[string]string{"BEGIN": "COMMIT", "LOCK TABLES other.t READ": "UNLOCK TABLES"} {
			s.routeTo("archive")
			client, released := s.logIn(), make(chan struct{})
			client.Do("\x03" + start)
			s.session.Hold(released)
			client.Do(selectOrders)
			equal(t, s.session.Quiet(), false)
			client.Do("\x03" + end)
			client.Start(selectOrders)
			s.awaitState("held for a move")
			equal(t, s.session.Quiet(), true)
			s.wantLast(routedSelect, "\x03"+end)

			s.routeTo("moved")
			s.session.Hold(nil)
			close(released)
			equal(t, client.Read(), ok)
			s.wantLast("\x03SELECT id FROM `moved`.`sales_orders`")
		}
	})
}

// shapeCounts is an Observer that keeps only shapes.
type shapeCounts struct {
	mu     sync.Mutex
	counts map[string]int
}

func (*shapeCounts) Statements(string, int, bool, time.Duration) {}
func (*shapeCounts) Refusal(routing.Cause)                       {}

func (c *shapeCounts) Shape(shape string, count int, _ bool, _ time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[shape] += count
}

func TestShapesAreCountedWithoutTheirValues(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		observer := &shapeCounts{counts: map[string]int{}}
		s.change(func(o *Options) { o.Observer = observer })
		client := s.logIn()
		client.Do("\x03DO 'secret';DO 'secret';DO 12345")
		for _, sql := range []string{
			`SET PASSWORD = "secret"`, "CREATE USER u IDENTIFIED BY 'secret'",
			"DO /* secret */ 0x12345", "WHAT 'secret",
		} {
			client.Do("\x03" + sql)
		}
		observer.mu.Lock()
		defer observer.mu.Unlock()
		equal(t, observer.counts["DO ?"] >= 3, true)
		for shape := range observer.counts {
			equal(t, strings.Contains(shape, "secret") || strings.Contains(shape, "12345"), false)
		}
	})
}

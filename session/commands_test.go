package session

import (
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/internal/wiretest"
)

const (
	selectOrders = "\x03SELECT id FROM sales.orders"
	routedSelect = "\x03SELECT id FROM `archive`.`sales_orders`"
	more         = mysql.SERVER_MORE_RESULTS_EXISTS
)

var (
	ok  = wiretest.OK(0)
	eof = wiretest.EOF(0)
)

func TestNamesAreRoutedOnTheWayInAndRestoredOnTheWayOut(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		result := func(schema, table string) []string {
			return []string{"\x01", wiretest.Column(schema, table, "id"), eof, wiretest.Row("archive"), eof}
		}
		for _, compression := range []uint32{0, mysql.CLIENT_COMPRESS, mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM} {
			client := s.connect().LogIn(wire.Login{Capabilities: wire.Capabilities(compression)})
			s.target.On(routedSelect, wiretest.Reply(result("archive", "sales_orders")...))
			for range 2 { // the second has a cached plan
				equal(t, client.Do(selectOrders), result("sales", "orders"))
			}
			s.target.On(routedSelect, wiretest.Reply(wiretest.Err(1146, "Table 'archive.sales_orders' doesn't exist")))
			equal(t, client.Do(selectOrders), []string{wiretest.Err(1146, "Table 'sales.orders' doesn't exist")})
			info := s.session.Info()
			equal(t, info.TargetCompression, info.ClientCompression)
			equal(t, info.ClientCompression != "", compression != 0)
		}
	})
}

func TestRowsThatHoldNamesAreRestored(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.target.On("\x03CHECKSUM", wiretest.Reply(wiretest.Rows(0, "archive.sales_orders", "1")...))
		equal(t, s.logIn().Do("\x03CHECKSUM TABLE sales.orders"), wiretest.Rows(0, "sales.orders", "1"))
	})
}

func TestAPacketInSeveralStepsIsOneReplyAndEndsAtItsFirstError(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		failure := wiretest.Err(1064, "no")
		s.target.On("\x03DO 2", wiretest.Reply(failure))
		equal(t, s.logIn().Do("\x03USE other;DO 2;USE never"), []string{wiretest.OK(more), failure})
		equal(t, strings.Contains(strings.Join(s.target.Commands(), ""), "never"), false)
	})
}

func TestAnUploadIsDataWhateverItLooksLike(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.target.On("\x03LOAD", func(p *wiretest.Peer) {
			p.Send("\xfbfile")
			equal(t, []string{p.Read(), p.Read(), p.Read()}, []string{selectOrders, "\xff", ""})
			p.Send(ok)
		})
		client := s.logIn()
		client.Start("\x03LOAD DATA LOCAL INFILE 'file' INTO TABLE other.t")
		equal(t, client.Read(), "\xfbfile")
		client.Send(selectOrders, "\xff", "")
		equal(t, client.Read(), ok)
	})
}

func TestAPreparedStatementFollowsItsRouteUnderTheSameID(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		first, second := wiretest.StatementID(1), wiretest.StatementID(2)
		execute := func(id, types string) string { return "\x17" + id + "\x00\x01\x00\x00\x00\x00" + types }
		const withTypes, withoutTypes = "\x01\xfe\x00", "\x00"
		s.target.On("\x16", wiretest.Reply(wiretest.Prepared(1)...))
		client := s.logIn()
		equal(t, client.Do("\x16SELECT ? FROM sales.orders"), wiretest.Prepared(1))
		equal(t, client.Do(execute(first, withTypes+"\x01a")), []string{ok})

		s.routeTo("moved")
		s.target.On("\x16", wiretest.Reply(wiretest.Prepared(2)...))
		client.Do("\x18" + first + "\x00\x00long")
		equal(t, client.Do(execute(first, withoutTypes)), []string{ok})
		s.wantLast("\x16SELECT ? FROM `moved`.`sales_orders`", "\x19"+first,
			"\x18"+second+"\x00\x00long", execute(second, withTypes))

		client.Do(execute(second, withoutTypes)) // an id that the client was never given must not reach that statement
		s.wantLast(execute(wiretest.StatementID(noStatementID), withoutTypes))
		client.Do("\x19" + first)
		client.Do("\x0e")
		s.wantLast("\x19"+second, "\x0e")
	})
}

func TestNewRulesWaitForTheEndOfATransaction(t *testing.T) {
	eachTransport(t, func(_ *testing.T, s *scene) {
		client := s.logIn()
		client.Do("\x03BEGIN")
		s.routeTo("moved")
		for _, command := range []string{selectOrders, "\x03COMMIT", selectOrders} {
			client.Do(command)
		}
		s.wantLast(routedSelect, "\x03COMMIT", strings.Replace(routedSelect, "archive", "moved", 1))
	})
}

func TestCommandsWithoutSQL(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.target.On("\x09", wiretest.Reply("Uptime: 1"))
		s.target.On("\x04sales_orders\x00i%", wiretest.Reply(wiretest.Column("archive", "sales_orders", "id"), eof))
		client := s.logIn()
		equal(t, client.Do("\x09"), []string{"Uptime: 1"})
		equal(t, client.Do("\x02sales"), []string{ok})
		equal(t, s.session.Info().Schema, "sales")
		equal(t, client.Do("\x04orders\x00i%"), []string{wiretest.Column("sales", "orders", "id"), eof})
		for _, command := range []string{"\x0e", "\x1b\x01\x00", "\x1f"} {
			equal(t, client.Do(command), []string{ok})
			s.wantLast(command)
		}
		for _, code := range []byte{mysql.COM_DROP_DB, mysql.COM_BINLOG_DUMP} {
			contains(t, client.Do(string([]byte{code}) + "archive")[0], string(ErrUnsupportedCommand))
		}
		s.wantLast("\x1f")
	})
}

func TestARelayPassesOnlyWhatReplicationNeeds(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.change(func(o *Options) { o.Relay = &Relay{} })
		s.target.On("\x03SELECT @@GLOBAL.SERVER_ID", wiretest.Reply(wiretest.Rows(0, "1")...))
		client := s.logIn()
		equal(t, client.Do("\x03SELECT @@GLOBAL.SERVER_ID"), wiretest.Rows(0, "1"))
		contains(t, client.Do(selectOrders)[0], string(ErrRelayOnly))
		s.wantLast("\x03SELECT @@GLOBAL.SERVER_ID")
	})
}

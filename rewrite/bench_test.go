package rewrite_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/format"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

const update = "UPDATE `sales`.`orders` SET `customer_id` = 48213, `status` = 'shipped', `total` = 1299.50, " +
	"`updated_at` = '2026-03-14 09:26:53', `note` = NULL WHERE `id` = 918273 LIMIT 1"

// sender rewrites statements and copies them into one buffer, as a connection does.
type sender struct {
	session *rewrite.Session
	buffer  []byte
}

func newSender(tb testing.TB, rules routing.Config) *sender {
	s := &sender{session: newRewriter(tb, rules).NewSession("", nil)}
	s.session.Assume(rewrite.Context{Schema: "sales"})
	return s
}

func (s *sender) send(tb testing.TB, sql []byte) {
	for sql != nil {
		step, err := s.session.Query(sql, true)
		if err != nil {
			tb.Fatal(err)
		}
		s.buffer, sql = step.SQL.AppendTo(s.buffer[:0]), step.Rest
		if err := step.Done(nil); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestCachedStatementAllocatesNothing(t *testing.T) {
	s, sql := newSender(t, foldRules), []byte("BEGIN;"+update+";"+bulkInsert(50, 3000)+";COMMIT;")
	s.send(t, sql)
	if allocations := testing.AllocsPerRun(100, func() { s.send(t, sql) }); allocations != 0 {
		t.Errorf("%v allocations for each packet", allocations)
	}
}

func compare(b *testing.B, sql string) {
	b.Run("rewrite", func(b *testing.B) { benchmarkRewrite(b, sql) })
	b.Run("parser", func(b *testing.B) {
		p := parser.New()
		b.SetBytes(int64(len(sql)))
		for b.Loop() {
			node, err := p.ParseOneStmt(sql, "", "")
			if err == nil {
				err = node.Restore(format.NewRestoreCtx(format.DefaultRestoreFlags, discard{io.Discard}))
			}
			if err != nil {
				b.Fatal(err)
			}
		}
	})
}

type discard struct{ io.Writer }

func (discard) WriteString(s string) (int, error) { return len(s), nil }

func benchmarkRewrite(b *testing.B, sql string) {
	s, packet := newSender(b, foldRules), []byte(sql)
	s.send(b, packet)
	b.SetBytes(int64(len(sql)))
	b.ReportAllocs()
	for b.Loop() {
		s.send(b, packet)
	}
}

func BenchmarkCachedUpdate(b *testing.B) { compare(b, update) }

// bulkInsert returns an INSERT of about the given size, with rows of the given size.
func bulkInsert(rowBytes, size int) string {
	row := "(#,-12.50,NULL,'2026-03-14','" + strings.Repeat("x", max(0, rowBytes-36)) + "')"
	return "INSERT INTO `orders` VALUES " + repeat(row, ",", size/rowBytes)
}

func BenchmarkBulkInsert(b *testing.B) {
	for _, rowBytes := range []int{40, 200, 10_000} {
		b.Run(fmt.Sprintf("%d_rows", 1<<20/rowBytes), func(b *testing.B) { compare(b, bulkInsert(rowBytes, 1<<20)) })
	}
}

// BenchmarkGrowth shows that cost is linear: the speed in MB/s should not fall with the size.
func BenchmarkGrowth(b *testing.B) {
	if testing.Short() {
		b.Skip("it takes a minute")
	}
	for _, megabytes := range []int{1, 10, 100} {
		b.Run(fmt.Sprintf("literals/%dMB", megabytes), func(b *testing.B) { benchmarkRewrite(b, bulkInsert(200, megabytes<<20)) })
		b.Run(fmt.Sprintf("calls/%dMB", megabytes), func(b *testing.B) {
			benchmarkRewrite(b, strings.ReplaceAll(bulkInsert(200, megabytes<<20), "NULL", "NOW()"))
		})
	}
	for name, build := range wideStatements {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				sql := []byte(build(n))
				b.SetBytes(int64(len(sql)))
				for b.Loop() {
					newSender(b, foldRules).send(b, sql)
				}
			})
		}
	}
}

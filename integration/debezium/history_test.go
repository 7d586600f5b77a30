package debezium

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/broker"
	"github.com/tableroute/tableroute/integration/internal/harness"
)

// shop makes random changes to three tables, both as SQL for a server and as the records that a connector would send.
// Its schema changes make a row that is on the wrong side of one come out wrong: they move a decimal's point.
type shop struct {
	random     *rand.Rand
	stream     eventStream
	tables     []*shopTable
	records    []broker.Record
	statements []string
	serial     int
}

type shopTable struct {
	name  string
	keyed bool
	scale int
	extra bool // it has the column extra
	rows  []shopRow
}

// shopRow has a whole price, which every scale can hold.
type shopRow struct{ id, price int }

const (
	schemaTopic    = "shop"
	shopPartitions = 4
)

func (t *shopTable) topic() string { return "shop.s." + t.name }

func (t *shopTable) json(r shopRow) string {
	unscaled := r.price
	for range t.scale {
		unscaled *= 10
	}
	price := base64.StdEncoding.EncodeToString([]byte{byte(unscaled >> 16), byte(unscaled >> 8), byte(unscaled)})
	if t.extra {
		return fmt.Sprintf(`{"id":%d,"price":%q,"extra":7}`, r.id, price)
	}
	return fmt.Sprintf(`{"id":%d,"price":%q}`, r.id, price)
}

func newShop(seed uint64) *shop {
	s := &shop{
		random: rand.New(rand.NewPCG(seed, 1)), statements: []string{"CREATE DATABASE source", "USE source"},
		tables: []*shopTable{{name: "items", keyed: true}, {name: "loose"}, {name: "orders", keyed: true}},
	}
	definitions := []string{
		"items (id INT PRIMARY KEY, price DECIMAL(9,0))", "loose (id INT, price DECIMAL(9,0))",
		"orders (id INT NOT NULL UNIQUE, price DECIMAL(9,0))",
	}
	s.stream.snapshot("s", definitions...)
	s.send(schemaTopic, 0)
	for i, t := range s.tables {
		s.statements = append(s.statements, "CREATE TABLE "+definitions[i])
		for range 30 {
			row := s.insert(t)
			s.stream.read("s."+t.name, t.json(row))
			s.sendRow(t, row)
		}
	}
	return s
}

// send turns the stream's new lines into records.
func (s *shop) send(topic string, partition int) {
	for _, line := range s.stream.lines {
		s.records = append(s.records, broker.Record{Topic: topic, Partition: partition, Value: strings.TrimSuffix(line, "null")})
	}
	s.stream.lines = nil
}

// sendRow spreads a table without a key over its partitions at random, as a producer does.
func (s *shop) sendRow(t *shopTable, r shopRow) {
	if t.keyed {
		s.send(t.topic(), r.id%shopPartitions)
	} else {
		s.send(t.topic(), s.random.IntN(shopPartitions))
	}
}

func (s *shop) exec(format string, args ...any) {
	s.statements = append(s.statements, fmt.Sprintf(format, args...))
}

func (s *shop) insert(t *shopTable) shopRow {
	s.serial++
	row := shopRow{s.serial, 1 + s.random.IntN(3)}
	if !t.keyed {
		row.id %= 3
	}
	t.rows = append(t.rows, row)
	s.exec("INSERT INTO %s (id, price) VALUES (%d, %d)", t.name, row.id, row.price)
	return row
}

func (s *shop) change(t *shopTable) {
	name, choice := "s."+t.name, s.random.IntN(10)
	if choice < 4 || len(t.rows) == 0 {
		row := s.insert(t)
		s.stream.create(name, t.json(row))
		s.sendRow(t, row)
		return
	}
	i := s.random.IntN(len(t.rows))
	old := t.rows[i]
	where := fmt.Sprintf("WHERE id=%d AND price=%d LIMIT 1", old.id, old.price)
	if choice < 7 {
		t.rows[i].price++
		s.exec("UPDATE %s SET price=price+1 %s", t.name, where)
		s.stream.update(name, t.json(old), t.json(t.rows[i]))
		s.sendRow(t, old)
		return
	}
	t.rows = slices.Delete(t.rows, i, i+1)
	s.exec("DELETE FROM %s %s", t.name, where)
	s.stream.delete(name, t.json(old))
	s.sendRow(t, old)
	if choice == 9 { // a key change
		row := s.insert(t)
		s.stream.at(0, "false", "c", name, "null", t.json(row))
		s.sendRow(t, row)
	}
}

func (s *shop) alter(t *shopTable) {
	t.scale = (t.scale + 1) % 3
	statement := fmt.Sprintf("ALTER TABLE %s MODIFY price DECIMAL(9,%d)", t.name, t.scale)
	switch {
	case s.random.IntN(2) == 0:
	case t.extra:
		statement, t.extra = statement+", DROP extra", false
	default:
		statement, t.extra = statement+", ADD extra INT DEFAULT 7", true
	}
	s.exec("%s", statement)
	s.stream.ddl("s", statement)
	s.send(schemaTopic, 0)
}

// stage returns the next records: a schema change to each table, amid enough rows to reach every partition.
func (s *shop) stage() []broker.Record {
	for half := range 2 {
		for _, t := range s.tables {
			if half == 1 {
				s.alter(t)
			}
		}
		for i := range 240 {
			s.change(s.tables[i%len(s.tables)])
		}
	}
	records := s.records
	s.records = nil
	return records
}

// runOnSource lets a server make all the changes so far, in the schema source.
func (s *shop) runOnSource(t *testing.T, server harness.Endpoint) {
	t.Helper()
	server.Client(t, "mysql").Input("SET autocommit=0;" + strings.Join(s.statements, ";\n") + ";COMMIT;").Output()
}

func (s *shop) wantEqual(t *testing.T, server harness.Endpoint) {
	t.Helper()
	for _, table := range s.tables {
		want := server.Rows(t, "SELECT * FROM source."+table.name+" ORDER BY id, price")
		harness.Equal(t, len(want), len(table.rows))
		harness.Equal(t, server.Rows(t, "SELECT * FROM archive.s_"+table.name+" ORDER BY id, price"), want)
	}
}

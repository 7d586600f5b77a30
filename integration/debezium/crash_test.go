package debezium

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// randomHistory returns a stream about a table with a key and one without, and what they hold at its end.
func randomHistory(random *rand.Rand, changes int) (s *eventStream, keyed, keyless string) {
	s = new(eventStream).snapshot("s", "keyed (id INT PRIMARY KEY, v INT)", "keyless (id INT, v INT)")
	type row struct{ id, v int }
	text := func(r row) string { return fmt.Sprintf(`{"id":%d,"v":%d}`, r.id, r.v) }
	names, tables, serial := []string{"s.keyed", "s.keyless"}, make([][]row, 2), 0
	newRow := func(table int) row {
		if serial++; table == 0 {
			return row{serial, 0}
		}
		return row{random.IntN(5), 0}
	}
	for n := range changes {
		table := random.IntN(2)
		name, rows := names[table], tables[table]
		switch choice, i := random.IntN(400), random.IntN(max(len(rows), 1)); {
		case n < changes/3:
			rows = append(rows, newRow(table))
			s.read(name, text(rows[len(rows)-1]))
		case choice < 150 || len(rows) == 0:
			s.next()
			for number := range 1 + random.IntN(3) {
				rows = append(rows, newRow(table))
				s.at(number, "false", "c", name, "null", text(rows[len(rows)-1]))
			}
		case choice < 250:
			before := text(rows[i])
			rows[i].v++
			s.update(name, before, text(rows[i]))
		case choice < 300:
			before := text(rows[i])
			rows[i] = newRow(table)
			s.changeKey(name, before, text(rows[i]))
		case choice < 397:
			s.delete(name, text(rows[i]))
			rows = slices.Delete(rows, i, i+1)
		default:
			s.ddl("s", fmt.Sprintf("ALTER TABLE %[1]s ADD extra INT; RENAME TABLE %[1]s TO away; ALTER TABLE away DROP extra, RENAME TO %[1]s", name))
		}
		tables[table] = rows
	}
	shown := func(rows []row) string {
		var lines []string
		for _, r := range rows {
			lines = append(lines, fmt.Sprintf("%d,%d", r.id, r.v))
		}
		slices.Sort(lines)
		return strings.Join(lines, " ")
	}
	return s, shown(tables[0]), shown(tables[1])
}

func TestApplyKilledAtRandom(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		for seed := range harness.Scale(1, 5) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 1))
				s, keyed, keyless := randomHistory(random, 1500)
				target := newEventTarget(t, flavor)
				runs := harness.Scale(12, 40)
				for run := range runs {
					// Each run gets a longer part, so that the kills fall all along the stream however fast the machine is.
					// They fall before, in and after the commit that a pause of 100 ms sets off.
					head, end := 1+(len(s.lines)-1)*run/runs, 1+(len(s.lines)-1)*(run+1)/runs
					killApplyAfter(target, s.between(0, head), s.between(head, end), time.Duration(random.IntN(180_000))*time.Microsecond)
				}
				target.apply(s.String())
				harness.Contains(t, target.apply(s.String()), "Applied 0 row changes and 0 schema changes")
				target.want("s_keyed", keyed)
				target.want("s_keyless", keyless)
			})
		}
	})
}

// killApplyAfter gives a run the head of its input, waits until it is at work, and kills it a moment after the rest begins to flow.
func killApplyAfter(target eventTarget, head, rest string, moment time.Duration) {
	t := target.t
	reader, writer, err := os.Pipe()
	harness.Check(t, err)
	defer writer.Close()
	command := target.command("")
	command.Stdin = reader
	process := command.Start()
	harness.Check(t, reader.Close())
	// The run reads ahead, but not this far.
	if _, err = writer.WriteString(head + strings.Repeat(" ", 1<<20)); err == nil {
		go func() { _, _ = writer.WriteString(rest) }() // cut short by the kill
		time.Sleep(moment)
	}
	if !process.Running() || err != nil {
		t.Fatalf("the run stopped by itself: %s", process.Wait(t).Stderr)
	}
	process.Kill()
}

func TestApplyRedeliveredInPieces(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	const changes = 900
	s, keyed, keyless := randomHistory(random, changes)
	target := newEventTarget(t, harness.MySQL)
	streaming := slices.IndexFunc(s.lines, func(line string) bool { return strings.Contains(line, `"snapshot":"false"`) })
	input := s.between(0, streaming)
	for at := streaming; at < len(s.lines); {
		end := min(at+1+random.IntN(40), len(s.lines))
		input += s.between(max(streaming, at-random.IntN(40)), end)
		if at = end; random.IntN(5) == 0 || at == len(s.lines) {
			target.apply(input)
			input = ""
		}
	}
	target.want("s_keyed", keyed)
	target.want("s_keyless", keyless)
}

func TestApplyCutAroundEachStatement(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		s := new(eventStream).snapshot("s", "a (id INT)", "b (id INT)", "gone (id INT)").
			create("s.a", `{"id":1}`).create("s.b", `{"id":2}`).
			ddl("s", "RENAME TABLE a TO tmp, b TO a, tmp TO b").
			ddl("s", "ALTER TABLE a ADD v INT DEFAULT 7; USE s; ALTER TABLE a ADD KEY (v); DROP TABLE gone").
			ddl("s", "CREATE PROCEDURE scale() BEGIN UPDATE b SET id = id + 1; UPDATE b SET id = id * 10; END").
			create("s.b", `{"id":2}`).ddl("s", "CREATE TABLE c LIKE b").create("s.c", `{"id":4}`).truncate("s.c").create("s.c", `{"id":5}`).
			snapshot("x", "t (id INT)").ddl("x", "DROP DATABASE x")
		direct := newEventTarget(t, flavor)
		cutter := harness.NewCutter(t, direct.Endpoint)
		target := direct
		target.Endpoint = cutter.Endpoint
		const commit = "\x03COMMIT" // as a whole request
		for _, text := range []string{
			"`s_a` (id INT)", "INSERT INTO `archive`.`s_a`", "RENAME TABLE", "ADD v", "ADD KEY", "DROP TABLE `archive`.`s_gone`",
			"CREATE PROCEDURE", ",1,true,0)", commit, commit, "TRUNCATE", "`x_t` (id INT)",
		} {
			for _, cut := range []func(string) <-chan struct{}{cutter.LoseRequest, cutter.LoseReply} {
				cut(text)
				target.wantStop(s.String(), "the connection to the target is lost")
			}
		}
		direct.apply(s.String())
		harness.Equal(t, direct.Column(t, "SHOW TABLES FROM archive"), []string{"s_a", "s_b", "s_c"})
		harness.Equal(t, len(direct.Rows(t, "SHOW INDEX FROM archive.s_a")), 1)
		direct.want("s_a", "2,7")
		direct.want("s_b", "1 2")
		direct.Exec(t, "CALL archive.scale()")
		direct.want("s_b", "20 30")
		direct.want("s_c", "5")
	})
}

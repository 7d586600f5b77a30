package debezium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite"
)

// settings make the server refuse what it would otherwise adjust, and read timestamps as UTC.
// Foreign keys are not checked, since events are in order only within a table.
const settings = "SET NAMES utf8mb4, autocommit=1, foreign_key_checks=0, unique_checks=1, sql_safe_updates=0, time_zone='+00:00', " +
	"sql_mode='" + sqlMode + "', wait_timeout=2147483, completion_type=0, sql_select_limit=18446744073709551615"

const sqlMode = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"

// target is the run's one connection. It is never replaced, since it holds the run's locks.
type target struct {
	mu       sync.Mutex // keeps look-ups out of a transaction that commits in the background
	conn     *client.Conn
	rewriter *rewrite.Rewriter
	session  *rewrite.Session
	dryRun   io.Writer
	notice   func(string)

	foldsCase  bool // lower_case_table_names is not 0
	maxPacket  int  // what the server accepts
	packetSize int  // what a batch aims for
}

func dial(ctx context.Context, o Options) (*target, error) {
	o.Target.Database = ""
	conn, err := o.Target.Dial(ctx, func(c *client.Conn) error {
		return errors.Join(c.SetCapability(mysql.CLIENT_MULTI_STATEMENTS), c.SetCapability(mysql.CLIENT_MULTI_RESULTS), c.SetCapability(mysql.CLIENT_FOUND_ROWS))
	})
	if err != nil {
		return nil, err
	}
	t := &target{conn: conn, dryRun: o.DryRun, notice: o.Notice}
	if err := t.start(o); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *target) start(o Options) error {
	if err := t.exec(settings); err != nil {
		return err
	}
	rows, err := t.Query("SELECT @@max_allowed_packet, @@lower_case_table_names")
	if err != nil {
		return err
	}
	t.maxPacket, t.foldsCase = int(number(rows[0][0])), rows[0][1] != "0"
	t.packetSize = min(1<<20, t.maxPacket/4)
	if t.rewriter, err = newRewriter(o); err != nil {
		return err
	}
	return t.newSession()
}

func (t *target) close() { _ = t.conn.Close() } // all that was to be kept is committed

// Query runs a statement whose names are the target's own.
func (t *target) Query(sql string) ([][]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	result, err := t.conn.Execute(sql)
	if err != nil {
		return nil, classify(err)
	}
	defer result.Close()
	if result.Resultset == nil {
		return nil, nil
	}
	rows := make([][]string, len(result.RowDatas))
	for i, row := range result.RowDatas {
		for len(row) > 0 {
			cell, _, n, err := mysql.LengthEncodedString(row)
			if err != nil {
				return nil, err
			}
			rows[i], row = append(rows[i], string(cell)), row[n:]
		}
	}
	return rows, nil
}

// InTransaction completes rewrite.Target. The session never has the connection during one.
func (*target) InTransaction() bool { return false }

// exec runs statements up to the first that fails.
func (t *target) exec(sql string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := t.execLocked(sql)
	return err
}

// execLocked also returns how many rows each statement matched.
func (t *target) execLocked(sql string) (matched []uint64, refusal error) {
	_, err := t.conn.ExecuteMultiple(sql, func(result *mysql.Result, err error) {
		if refusal = err; err == nil {
			matched = append(matched, result.AffectedRows)
		}
	})
	return matched, classify(cmp.Or(err, refusal))
}

var errNoRow = errors.New("no row matches the event's before image; the table differs from the source, so take a new snapshot of it")

// transaction commits statements. If there is a refusal, none of them has had an effect.
func (t *target) transaction(statements []statement) (refusal, err error) {
	if t.dryRun != nil {
		for _, s := range statements {
			if err := t.print(s.sql); err != nil {
				return nil, err
			}
		}
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if refusal = t.send(slices.Insert(statements, 0, statement{sql: "BEGIN"})); refusal == nil {
		_, err = t.execLocked("COMMIT")
		return nil, err
	}
	if errors.Is(refusal, errConnection) {
		return nil, refusal
	}
	if _, err := t.execLocked("ROLLBACK"); err != nil {
		return nil, fmt.Errorf("%w, after %w", err, refusal)
	}
	return refusal, nil
}

func (t *target) send(statements []statement) error {
	for len(statements) > 0 {
		var packet strings.Builder
		n := 0
		for ; n < len(statements) && (n == 0 || packet.Len()+len(statements[n].sql) < 2*t.packetSize); n++ {
			if n > 0 {
				packet.WriteByte(';')
			}
			packet.WriteString(statements[n].sql)
		}
		if packet.Len()+1 >= t.maxPacket {
			return fmt.Errorf("the statement takes %d bytes; raise the target's max_allowed_packet above that", packet.Len()+1)
		}
		matched, err := t.execLocked(packet.String())
		if err != nil {
			return withoutValues(err)
		}
		for i, rows := range matched {
			if statements[i].mustMatch && rows != 1 {
				return errNoRow
			}
		}
		statements = statements[n:]
	}
	return nil
}

func (t *target) print(statements ...string) error {
	_, err := io.WriteString(t.dryRun, strings.Join(statements, ";\n")+";\n")
	return err
}

package apply

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// script gathers the statements of a transaction into few round trips, and checks what each did.
// Its user holds the target's mutex.
type script struct {
	target     *target
	packetSize int // what a round trip aims for

	text     []byte // a statement is appended here, and ended with add
	start    int    // of that statement
	expected []expectation
	// adjusted is set while a statement under other session settings may have been the last to run.
	adjusted   bool
	rejections int // by a conflict rule, in this transaction
}

// expectation is what a statement must report.
type expectation struct {
	row         *row // the first change that it is for, if any
	least, most uint64
	existing    uint64 // how many rows of an upsert must have been there
	fence       Fence
}

func anyRows(r *row) expectation { return expectation{row: r, most: math.MaxUint64} }
func oneRow(r *row) expectation  { return expectation{row: r, least: 1, most: 1} }

// rowError is a change that the target did not take.
type rowError struct {
	table routing.Name
	err   error
}

func (e *rowError) Error() string   { return fmt.Sprintf("%s: table %s: %v", ErrRow, e.table, e.err) }
func (e *rowError) Unwrap() []error { return []error{ErrRow, e.err} }

// blame gives an error the table and position of a change.
func blame(r *row, err error) error {
	switch {
	case err == nil, errors.Is(err, ErrLost):
		return err
	case r == nil:
		return fmt.Errorf("%w: %w", ErrStatus, withoutValues(err))
	case r.op == opSQL:
		return fmt.Errorf("%w: %w", ErrDDL, withoutValues(err))
	}
	return placed(r.at, &rowError{r.table.target, withoutValues(err)})
}

// A server works through short statements faster than long ones, whose parse trees outgrow the processor's cache.
const (
	statementSize = 24 << 10
	roundTripSize = 256 << 10
)

func newScript(target *target) *script {
	return &script{target: target, packetSize: min(roundTripSize, target.conn.Server().MaxPacket/4)}
}

// full reports whether the statement that is being written should take no more rows.
func (s *script) full() bool { return len(s.text)-s.start >= min(statementSize, s.packetSize) }

func (s *script) hasRoomFor(text []byte) bool {
	return !s.full() && len(s.text)-s.start+len(text) < s.packetSize
}

func (s *script) write(parts ...string) {
	for _, part := range parts {
		s.text = append(s.text, part...)
	}
}

// add ends the statement that is being written.
func (s *script) add(e expectation) error {
	if s.target.dryRun != nil {
		_, err := s.target.dryRun.Write(append(s.text, ";\n"...))
		s.text = s.text[:0]
		return err
	}
	maxPacket := s.target.conn.Server().MaxPacket
	if size := len(s.text) - s.start + 1; size >= maxPacket {
		return blame(e.row, fmt.Errorf("the statement takes %d bytes; raise the target's max_allowed_packet above that",
			size))
	}
	if len(s.text)+1 >= maxPacket {
		if err := s.send(); err != nil {
			return err
		}
	}
	s.text = append(s.text, ';')
	s.start, s.expected = len(s.text), append(s.expected, e)
	if len(s.text) >= s.packetSize {
		return s.send()
	}
	return nil
}

func (s *script) statement(r *row, parts ...string) error {
	s.write(parts...)
	return s.add(anyRows(r))
}

// under runs what work adds with other session settings.
func (s *script) under(r *row, settings string, work func() error) error {
	s.adjusted = true
	if err := s.statement(r, "SET ", settings); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return s.statement(r, "SET ", sessionSettings)
}

// send runs the statements that were added.
func (s *script) send() error {
	if len(s.expected) == 0 {
		return nil
	}
	results, err := s.target.conn.Script(s.target.ctx, s.text[:s.start-1])
	expected := s.expected
	s.text, s.start, s.expected = s.text[:copy(s.text, s.text[s.start:])], 0, s.expected[:0]
	if len(s.text) == 0 && cap(s.text) > 4*s.packetSize {
		s.text = nil
	}
	for i, result := range results[:min(len(results), len(expected))] {
		if err := expected[i].check(result); err != nil {
			return err
		}
	}
	if mysqlerr.IsServerError(err) {
		return blame(expected[min(len(results), len(expected)-1)].row, err)
	}
	return markLost(err)
}

var errAdjusted = errors.New("the target had to adjust a value to make it fit; change the column on the target")

// aboutSyntax lists MySQL's warnings about how a value is written: a deprecated charset, and bytes in a _binary string.
var aboutSyntax = []string{"1287", "1300", "3719", "4079"}

// addRow is add for one change. Outside strict mode only its invalid ENUM values may have been adjusted.
func (s *script) addRow(e expectation) error {
	if err := s.add(e); err != nil || e.row.invalid == 0 || s.target.dryRun != nil {
		return err
	}
	warnings, err := s.query(e.row, "SHOW WARNINGS")
	warnings = slices.DeleteFunc(warnings, func(w []string) bool { return slices.Contains(aboutSyntax, w[1]) })
	if len(warnings) > int(e.row.invalid) {
		return blame(e.row, errAdjusted)
	}
	return err
}

func (e *expectation) check(result sqlconn.Result) error {
	matched := result.AffectedRows >= e.least && result.AffectedRows <= e.most
	switch {
	case !matched && e.fence != nil:
		return e.fence.Lost()
	case !matched, e.existing > 0 && duplicates(result.Info) < e.existing:
		return blame(e.row, errNoRow)
	}
	return nil
}

// duplicates reads the second number of "Records: 3  Duplicates: 2  Warnings: 0", which comes in any language.
// A server that does not give it is trusted.
func duplicates(info string) uint64 {
	numbers := strings.FieldsFunc(info, func(r rune) bool { return r < '0' || r > '9' })
	if len(numbers) != 3 {
		return math.MaxUint64
	}
	return Unsigned(numbers[1])
}

// query runs what was added, and then a look-up for a change.
func (s *script) query(r *row, sql string) ([][]string, error) {
	if err := s.send(); err != nil {
		return nil, err
	}
	rows, err := s.target.queryLocked(sql)
	return rows, blame(r, err)
}

func (s *script) begin() {
	s.rejections = 0
	if s.target.dryRun == nil {
		s.text = append(s.text, "BEGIN;"...)
		s.start, s.expected = len(s.text), append(s.expected, anyRows(nil))
	}
}

func (s *script) checkpoint(c Checkpoint) error {
	if s.target.dryRun != nil {
		return nil
	}
	s.text = c.AppendSQL(s.text)
	if len(s.text) == s.start {
		return nil
	}
	if fence, ok := c.(Fence); ok {
		return s.add(expectation{least: 1, most: 1, fence: fence})
	}
	return s.add(anyRows(nil))
}

// commit takes a round trip of its own, since the answers before it decide whether it may be sent.
func (s *script) commit() error {
	if s.target.dryRun != nil {
		return nil
	}
	_, err := s.query(nil, "COMMIT")
	s.adjusted = s.adjusted && err != nil
	return err
}

func (s *script) rollback() error {
	s.text, s.start, s.expected = s.text[:0], 0, s.expected[:0]
	if s.target.dryRun != nil {
		return nil
	}
	_, err := s.target.queryLocked("ROLLBACK")
	if err == nil && s.adjusted {
		_, err = s.target.queryLocked("SET " + sessionSettings)
		s.adjusted = false
	}
	return err
}

func (s *script) takeRejections() (n int) {
	n, s.rejections = s.rejections, 0
	return n
}

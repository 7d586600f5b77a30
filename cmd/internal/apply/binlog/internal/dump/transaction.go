package dump

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
)

// Ending says how a transaction ends.
type Ending uint8

// The endings. An XA transaction is logged as two: its changes up to XAPrepare, and later its outcome.
const (
	Commit Ending = iota
	XAPrepare
	XACommit
	XARollback
	// Idle is no transaction: the log has only moved on, or the server has nothing to send.
	Idle
)

// Transaction is a whole group of events, without what its rollbacks undid.
type Transaction struct {
	Start, End Position
	// Time is when it committed on the server, to the second if that is MariaDB.
	Time   time.Time
	Ending Ending
	// XID names an XA transaction.
	XID string
	// Fault says why the transaction cannot be applied, although its end was found.
	Fault error
	// Format describes the events of its file.
	Format Event

	source     string // the GTID, as in gtids
	number     uint64
	events     spool
	begun      bool // more than one statement may follow
	ended      bool
	savepoints map[string]mark
}

// ID names the transaction by its GTID or, if it has none, by where it starts.
func (t *Transaction) ID() string {
	if t.source == "" {
		return t.Start.InFile().String()
	}
	return t.source + strconv.FormatUint(t.number, 10)
}

// Events yields the table maps, rows, statements and what goes with them, in order.
func (t *Transaction) Events() iter.Seq2[Event, error] { return t.events.all() }

// Memory returns how many bytes of events the transaction holds in memory.
func (t *Transaction) Memory() int { return t.events.bytes }

// Close frees the transaction's file, if it has one.
func (t *Transaction) Close() { t.events.close() }

// begin reads the GTID event, with which every transaction starts even if it has no GTID.
// previous is the last transaction's source, whose text can mostly be used again.
func (t *Transaction) begin(event Event, previous *sourceName) (err error) {
	defer Recover(&err, event)
	t.Time = time.Unix(int64(event.Seconds()), 0)
	var gtid replication.GtidTaggedLogEvent
	switch event.Type() {
	case replication.MARIADB_GTID_EVENT:
		var maria replication.MariadbGTIDEvent
		err = maria.Decode(event.Body())
		t.source = previous.of(sourceKey{domain: maria.GTID.DomainID, server: event.serverID(), mariaDB: true})
		t.number, t.begun = maria.GTID.SequenceNumber, !maria.IsStandalone()
		return broken(err)
	case replication.GTID_TAGGED_LOG_EVENT:
		err = gtid.Decode(event.Body())
	default:
		err = gtid.GTIDEvent.Decode(event.Body())
	}
	if err != nil {
		return broken(err)
	}
	if gtid.ImmediateCommitTimestamp != 0 {
		t.Time = gtid.ImmediateCommitTime()
	}
	if event.Type() != replication.ANONYMOUS_GTID_EVENT {
		t.source, t.number = previous.of(sourceKey{uuid: uuid.UUID(gtid.SID), tag: gtid.Tag.String()}), uint64(gtid.GNO)
	}
	return nil
}

// sourceKey is a GTID without its number.
type sourceKey struct {
	uuid           uuid.UUID
	tag            string
	domain, server uint32
	mariaDB        bool
}

// sourceName remembers the text of one sourceKey.
type sourceName struct {
	key  sourceKey
	text string
}

func (n *sourceName) of(key sourceKey) string {
	switch {
	case key == n.key && n.text != "":
	case key.mariaDB:
		*n = sourceName{key, fmt.Sprintf("%d-%d-", key.domain, key.server)}
	case key.tag != "":
		*n = sourceName{key, key.uuid.String() + ":" + key.tag + ":"}
	default:
		*n = sourceName{key, key.uuid.String() + ":"}
	}
	return n.text
}

// add takes the transaction's next event.
func (t *Transaction) add(event Event) (err error) {
	defer Recover(&err, event)
	switch event.Type() {
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		return t.addStatement(event)
	case replication.XID_EVENT:
		t.ended = true
	case replication.XA_PREPARE_LOG_EVENT:
		t.prepare(event.Body())
	case replication.ROWS_QUERY_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT:
		return t.events.add(event)
	case replication.IGNORABLE_EVENT, replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT:
	case replication.INCIDENT_EVENT:
		t.Fault, t.ended = errIncident, !t.begun
	default:
		if event.flags()&replication.LOG_EVENT_IGNORABLE_F == 0 {
			return t.events.add(event)
		}
	}
	return nil
}

var errIncident = fmt.Errorf("%w: the source logged an incident, so it has made changes that its log lacks", ErrBroken)

// addStatement knows the statements that control a transaction by their text, which the server itself writes.
func (t *Transaction) addStatement(event Event) error {
	decoded, err := event.statement()
	if err != nil {
		return err
	}
	sql := decoded.SQL
	starts := func(prefix string) bool { return bytes.HasPrefix(sql, []byte(prefix)) }
	rest := func(prefix string) string { return strings.ToLower(string(sql[len(prefix):])) }
	switch {
	case string(sql) == "BEGIN", starts("XA START "):
		t.begun = true
	case string(sql) == "COMMIT":
		t.ended = true
	case string(sql) == "ROLLBACK":
		t.ended = true
		return t.rollBack(mark{})
	case starts("XA END "):
	case starts("XA COMMIT "):
		t.Ending, t.XID, t.ended = XACommit, rest("XA COMMIT "), true
	case starts("XA ROLLBACK "):
		t.Ending, t.XID, t.ended = XARollback, rest("XA ROLLBACK "), true
	case starts("SAVEPOINT "):
		if t.savepoints == nil {
			t.savepoints = map[string]mark{}
		}
		t.savepoints[strings.Trim(rest("SAVEPOINT "), "`\"")] = t.events.mark()
	case starts("ROLLBACK TO "):
		to, known := t.savepoints[strings.Trim(rest("ROLLBACK TO "), "`\"")]
		if !known {
			t.Fault = fmt.Errorf("%w: %s names no savepoint of its transaction", ErrBroken, sql)
			return nil
		}
		return t.rollBack(to)
	default:
		// This is how MySQL logs CREATE TABLE … SELECT. Its rows follow.
		t.begun = t.begun || starts("CREATE TABLE ") && bytes.HasSuffix(sql, []byte(" START TRANSACTION"))
		t.ended = !t.begun
		return t.events.add(event)
	}
	return nil
}

// rollBack drops the rows since a mark. They are all of transactional tables, since a server logs the others' rows
// as a transaction of their own. Statements stay: what they did may have outlived the rollback.
func (t *Transaction) rollBack(to mark) error {
	var statements []Event
	passed := mark{}
	for event, err := range t.events.all() {
		if err != nil {
			return err
		}
		switch {
		case passed.events < to.events:
			passed.events++
		case passed.written < to.written:
			passed.written += int64(len(event))
		case event.IsQuery():
			statements = append(statements, event)
		}
	}
	if err := t.events.rewind(to); err != nil {
		return err
	}
	for _, statement := range statements {
		if err := t.events.add(statement); err != nil {
			return err
		}
	}
	return nil
}

// prepare reads a flag for XA COMMIT … ONE PHASE, a format, two lengths, and the two parts of the XID.
func (t *Transaction) prepare(body []byte) {
	t.ended = true
	if body[0] != 0 {
		return
	}
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(body[1+4*i:]) }
	parts := body[13:]
	t.Ending = XAPrepare
	t.XID = fmt.Sprintf("x'%x',x'%x',%d", parts[:word(1)], parts[word(1):word(1)+word(2)], word(0))
}

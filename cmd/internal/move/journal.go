package move

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

const (
	journalFormat = 1
	// journalSchema exists on the target only during a move.
	journalSchema = "tableroute_move"
	journalTable  = journalSchema + ".journal"
	journalPart   = 256 << 10 // fits any max_allowed_packet
	markerPrefix  = "unfinished_"
)

// An empty table is renamed along with the others, and so tells whether they were.
var (
	waitingFlag = routing.Name{Schema: journalSchema, Table: "waiting"}
	renamedFlag = routing.Name{Schema: journalSchema, Table: "renamed"}
)

// marker is a ledger entry that no rules agree with, so that nothing starts on a target that is half moved.
func marker(id string) routing.Entry {
	return routing.Entry{
		Source: routing.Name{Schema: journalSchema, Table: markerPrefix + id},
		Target: routing.Name{Schema: journalSchema, Table: id},
	}
}

func isMarker(e routing.Entry) bool {
	return e.Source.Schema == journalSchema && strings.HasPrefix(e.Source.Table, markerPrefix)
}

// Unfinished returns an error if a move was begun under the ledger and has not ended.
func Unfinished(ledger *routing.Ledger) error {
	if !slices.ContainsFunc(ledger.OwnedBy(journalSchema), isMarker) {
		return nil
	}
	return fmt.Errorf("%w: a move was begun and has not ended; run tableroute move again, with the same rules",
		routing.ErrOwnedTableWouldMove)
}

func record(ledger *routing.Ledger, change routing.Change) error {
	pending, err := ledger.Begin(change)
	if err != nil {
		return err
	}
	return pending.Commit()
}

// begin stores the plan. The marker comes first and goes last, so a journal without one is another ledger's.
func (m *Move) begin(ctx context.Context) error {
	if err := m.awaitTables(ctx); err != nil {
		return err
	}
	m.Format, m.ID, m.Rules = journalFormat, strings.ToLower(rand.Text()), describeRules(m.router)
	text, err := json.Marshal(m.Plan)
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(m.ledger.OwnedBy(journalSchema), func(e routing.Entry) bool { return !isMarker(e) })
	err = m.conn.Exec(ctx, "DROP DATABASE IF EXISTS "+journalSchema, "CREATE DATABASE "+journalSchema,
		"CREATE TABLE "+journalTable+" (part INT PRIMARY KEY, plan LONGBLOB NOT NULL) ENGINE=InnoDB",
		"CREATE TABLE "+quoted(name(waitingFlag))+" (id INT PRIMARY KEY) ENGINE=InnoDB")
	if err != nil {
		return fmt.Errorf("cannot make the journal: %w", err)
	}
	if err := record(m.ledger, routing.Change{Release: stale, Claim: []routing.Entry{marker(m.ID)}}); err != nil {
		return err
	}
	statements := []string{"START TRANSACTION"}
	for part := range slices.Chunk(text, journalPart) {
		statements = append(statements,
			fmt.Sprintf("INSERT INTO %s VALUES (%d, X'%x')", journalTable, len(statements), part))
	}
	return m.conn.Exec(ctx, append(statements, "COMMIT")...)
}

// awaitTables finds a table that some session will not let go of, while giving up is still harmless.
func (m *Move) awaitTables(ctx context.Context) error {
	for _, table := range m.Tables {
		if err := m.conn.Exec(ctx, "LOCK TABLES "+quoted(table.From)+" WRITE", "UNLOCK TABLES"); err != nil {
			return fmt.Errorf("nothing was moved, as %s cannot be locked: %w", table.From, err)
		}
	}
	return nil
}

func (m *Move) end(ctx context.Context) error {
	// The rows go first: dropping a schema is not atomic on every server.
	if err := m.conn.Exec(ctx, "DELETE FROM "+journalTable, "DROP DATABASE "+journalSchema); err != nil {
		return err
	}
	return record(m.ledger, routing.Change{Release: []routing.Entry{marker(m.ID)}})
}

// readJournal returns nil if there is no unfinished move.
func readJournal(ctx context.Context, conn *sqlconn.Conn) (*Plan, error) {
	// A locking read waits for a killed run's transaction to end.
	rows, err := conn.Query(ctx, "SELECT plan FROM "+journalTable+" ORDER BY part FOR UPDATE")
	switch {
	case mysqlerr.IsNoTable(err), err == nil && len(rows) == 0:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read the journal; the account needs all privileges on %s.*: %w",
			journalSchema, err)
	}
	plan := new(Plan)
	err = json.Unmarshal([]byte(strings.Join(slices.Concat(rows...), "")), plan)
	if plan.Format > journalFormat {
		return nil, errors.New("a newer tableroute has begun a move; finish it with that version")
	}
	if err != nil {
		return nil, fmt.Errorf("the journal in %s is damaged: %w", journalTable, err)
	}
	return plan, nil
}

func quoted(n name) string { return sqltext.Qualified(n.Schema, n.Table) }

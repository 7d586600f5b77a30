package session

import (
	"time"

	"github.com/tableroute/tableroute/internal/profile"
)

// ShapeObserver is an [Observer] that also wants the shapes of statements: their text, with ? for each value.
type ShapeObserver interface {
	// Shape reports count statements of one shape. Those sent in one packet share its time evenly.
	Shape(shape string, count int, failed bool, elapsed time.Duration)
}

// leadingShape returns what stands for a packet: its first statement that does more than start a transaction.
func leadingShape(statements []profile.Piece) *profile.Statement {
	for i, piece := range statements {
		if i == len(statements)-1 || piece.Statement != nil && piece.Verb != "BEGIN" && piece.Verb != "START" {
			return piece.Statement
		}
	}
	return nil
}

// shapes reports each run of equal shapes in a packet. Which statement failed is not known, so the leading one has it.
func (r *reporter) shapes(statements []profile.Piece, failed bool, elapsed time.Duration) {
	if r.shapeObserver == nil || len(statements) == 0 {
		return
	}
	leading, each := leadingShape(statements), elapsed/time.Duration(len(statements))
	for len(statements) > 0 {
		statement, run := statements[0].Statement, 1
		for run < len(statements) && statements[run].Statement == statement {
			run++
		}
		hasError := failed && statement == leading
		if statement != nil && statement.Shape != "" {
			r.shapeObserver.Shape(statement.Shape, run, hasError, each*time.Duration(run))
		}
		statements, failed = statements[run:], failed && !hasError
	}
}

// holdsTableLocks returns whether LOCK TABLES is in force after statements, given whether it was before.
// If one of them failed it is not known which ran, so locks are assumed to be held.
func holdsTableLocks(before bool, statements []profile.Piece, failed bool) bool {
	held := before
	for _, piece := range statements {
		if piece.Statement == nil {
			continue
		}
		switch piece.Verb {
		case "LOCK":
			held = held || !failed || len(statements) > 1
		case "UNLOCK", "BEGIN", "START":
			held = held && failed
		}
	}
	return held
}

package session

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
)

// ending is the packet that ends a result: an OK or EOF, or a failure.
// It is held back, and outlives look-ups, so that state can follow the target before the client hears.
type ending struct {
	ok      wire.OK
	failure *mysql.MyError
	refused bool // the failure did not come from running the statement
	// followed is set after a procedure's OUT parameters, whose EOF packet MySQL does not mark as having more behind it.
	followed bool
}

func (e *ending) hasMore() bool {
	return e.failure == nil && (e.followed || e.ok.Status&mysql.SERVER_MORE_RESULTS_EXISTS != 0)
}

// outcome is the ending as package rewrite takes it.
func (e *ending) outcome() error {
	if e.failure == nil {
		return nil
	}
	return e.failure
}

func (s *Session) readEnding() (ending, error) {
	payload, err := s.target.ReadPacket()
	if err != nil {
		return ending{}, err
	}
	return s.hold(payload)
}

// hold decodes a copy of an ending, which is valid until the next call.
func (s *Session) hold(payload []byte) (ending, error) {
	s.held = append(s.held[:0], payload...)
	return s.parseEnding(s.held)
}

// parseEnding also follows the target's transaction state.
func (s *Session) parseEnding(payload []byte) (end ending, err error) {
	if wire.IsErr(payload) {
		// An error carries no status. A deadlock is the one that always ends the transaction.
		if end.failure, err = wire.ParseErr(payload); end.failure.Code == mysql.ER_LOCK_DEADLOCK {
			s.status &^= mysql.SERVER_STATUS_IN_TRANS
		}
	} else if end.ok, err = wire.ParseOK(payload, s.capabilities); err == nil {
		s.status = end.ok.Status
	}
	if err != nil {
		return ending{}, s.target.Blame(err)
	}
	return end, nil
}

func (s *Session) writeEnding(end *ending) error {
	if end.failure != nil {
		return s.writeError(end.failure)
	}
	s.scratch = end.ok.Append(s.scratch[:0])
	return s.client.WritePacket(s.scratch)
}

// separatesColumns reports whether an EOF packet follows each list of column definitions.
func (s *Session) separatesColumns() bool { return !s.capabilities.Has(mysql.CLIENT_DEPRECATE_EOF) }

package rewrite

import (
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
)

// leaveGTID lets more DDL follow a statement that has used up the client's GTID.
func (s *Session) leaveGTID() error {
	if !s.gtidMayBeSet || s.offline() {
		return nil
	}
	if assigned, _, err := s.gtid(); err != nil || !assigned {
		return err
	}
	return s.run("SET gtid_next = 'AUTOMATIC'")
}

// gtid reports whether the client has assigned a GTID to its next statement,
// and whether the target has executed it already, and so will ignore or refuse the statement.
func (s *Session) gtid() (assigned, executed bool, err error) {
	if !s.gtidMayBeSet || s.offline() {
		return false, false, nil
	}
	row, err := s.values("@@session.gtid_next", "@@session.gtid_owned")
	if mysqlerr.HasCode(err, mysql.ER_UNKNOWN_SYSTEM_VARIABLE) {
		s.gtidMayBeSet = false
		return false, false, nil
	}
	if err != nil {
		return false, false, err
	}
	assigned = strings.Contains(row[0], "-") // it starts with a UUID
	s.gtidMayBeSet = assigned
	return assigned, assigned && row[1] == "", nil
}

package lookup

import (
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
)

// LeaveGTID lets more DDL follow a statement that has used up the client's GTID.
func (s *Server) LeaveGTID() error {
	if !s.conn.GTIDMayBeSet || s.Offline() {
		return nil
	}
	if assigned, _, err := s.GTID(); err != nil || !assigned {
		return err
	}
	return s.Run("SET gtid_next = 'AUTOMATIC'")
}

// GTID reports whether the client has assigned a GTID to its next statement,
// and whether the target has executed it already, and so will ignore or refuse the statement.
func (s *Server) GTID() (assigned, executed bool, err error) {
	if !s.conn.GTIDMayBeSet || s.Offline() {
		return false, false, nil
	}
	row, err := s.Values("@@session.gtid_next", "@@session.gtid_owned")
	if mysqlerr.HasCode(err, mysql.ER_UNKNOWN_SYSTEM_VARIABLE) {
		s.conn.GTIDMayBeSet = false
		return false, false, nil
	}
	if isBarred(err) {
		return false, false, nil
	}
	if err != nil {
		return false, false, err
	}
	assigned = strings.Contains(row[0], "-") // it starts with a UUID
	s.conn.GTIDMayBeSet = assigned
	return assigned, assigned && row[1] == "", nil
}

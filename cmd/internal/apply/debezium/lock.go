package debezium

import (
	"context"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
)

const lockPatience = time.Minute

// lock keeps other runs away from a subject. The server frees a lock only once it has
// finished its holder's last statement, so this also waits out what a killed run left going.
func (s *store) lock(ctx context.Context, subject string) error {
	if s.readOnly {
		return nil
	}
	deadline := time.Now().Add(lockPatience)
	for attempt := 0; ctx.Err() == nil; attempt++ {
		rows, err := s.target.Query("SELECT GET_LOCK(" + s.lockName(subject) + ", 1), IS_USED_LOCK(" + s.lockName(subject) + ")")
		switch {
		case err != nil && !mysqlerr.HasCode(err, mysql.ER_LOCK_DEADLOCK, mysqlerr.UserLockDeadlock):
			return err
		case err == nil && rows[0][0] == "1":
			return nil
		case err != nil:
			return fmt.Errorf("%w: another apply is writing %s and waits for a table of this run; give each run its own tables", ErrBusy, subject)
		case time.Now().After(deadline):
			return fmt.Errorf("%w: another apply is writing %s on the target's connection %s; let it end, or KILL that connection if its process is gone", ErrBusy, subject, rows[0][1])
		case attempt == 0:
			s.notice("waiting for another apply that is writing " + subject)
		}
	}
	return context.Cause(ctx)
}

func (s *store) unlock(subject string) error {
	return s.write("DO RELEASE_LOCK(" + s.lockName(subject) + ")")
}

func (s *store) lockName(subject string) string {
	return fmt.Sprintf("'tableroute.apply.%016x'", digestOf(s.status, subject))
}

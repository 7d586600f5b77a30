package kafka

import (
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/mysqlerr"
)

// leases are the locks on the target that let one connection at a time write for a topic.
//
// A member of the group is waited for: it hands a topic over once its work in hand is done, which may be a long
// ALTER TABLE. A process that the group has given up may be frozen, with a transaction open or a schema change
// about to start. Its connection is ended, so it can write nothing more.
type leases struct {
	writer *apply.Writer
	scope  string
	notice func(string)
	// grace is how long a holder must have been outside the group, in case it is this process that is out of date.
	grace time.Duration

	held      map[string]bool
	outsider  string // the connection that was last seen to be one
	outsideAt time.Time
}

// enter marks the connection as that of a member.
func (l *leases) enter(token string) error {
	name := l.name("member", token)
	for {
		rows, err := l.writer.Query("SELECT GET_LOCK(" + name + ", 1), IS_USED_LOCK(" + name + ")")
		if err != nil || rows[0][0] == "1" {
			return err
		}
		// It is this process's own earlier connection, whose end the server has not noticed.
		if err := l.end(rows[0][1]); err != nil {
			return err
		}
	}
}

func (l *leases) name(kind, subject string) string {
	return fmt.Sprintf("'tableroute.%s.%016x'", kind, xxhash.Sum64String(l.scope+"\x00"+subject))
}

// take tries once for each topic, and returns one that it does not have yet, or "".
func (l *leases) take(a *assignment) (missing string, err error) {
	for _, topic := range a.topics {
		if l.held[topic] {
			continue
		}
		name := l.name("topic", topic)
		rows, err := l.writer.Query("SELECT GET_LOCK(" + name + ", 0), IS_USED_LOCK(" + name + ")")
		if err != nil {
			return topic, err
		}
		if rows[0][0] != "1" {
			return topic, l.evict(rows[0][1], a.members)
		}
		l.held[topic] = true
	}
	return "", nil
}

func (l *leases) evict(holder string, members []string) error {
	for _, token := range members {
		rows, err := l.writer.Query("SELECT IS_USED_LOCK(" + l.name("member", token) + ")")
		if err != nil || rows[0][0] == holder {
			return err
		}
	}
	if holder != l.outsider {
		l.outsider, l.outsideAt = holder, time.Now()
	}
	if time.Since(l.outsideAt) < l.grace {
		return nil
	}
	l.notice("ending the target's connection " + holder + ", which holds a topic and is not of a member of the group")
	l.outsider = ""
	return l.end(holder)
}

func (l *leases) end(connection string) error {
	if connection == "" {
		return nil
	}
	_, err := l.writer.Query("KILL " + connection)
	switch {
	case mysqlerr.HasCode(err, mysql.ER_NO_SUCH_THREAD):
		return nil
	case mysqlerr.HasCode(err, mysql.ER_KILL_DENIED_ERROR):
		return fmt.Errorf("%w: connection %s holds a topic of this group and cannot be ended: %w; "+
			"KILL it, and give all of a group's processes one account", apply.ErrBusy, connection, err)
	}
	return err
}

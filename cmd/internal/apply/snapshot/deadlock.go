package snapshot

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
)

const deadlockAttempts = 10

// pastDeadlocks repeats a read outside a transaction. MySQL may pick a SHOW as the victim when DDL runs beside it.
func pastDeadlocks(query inspect.Query) inspect.Query {
	return func(sql string) (rows [][]string, err error) {
		for range deadlockAttempts {
			rows, err = query(sql)
			if !isDeadlock(err) {
				break
			}
		}
		return rows, err
	}
}

func isDeadlock(err error) bool { return mysqlerr.HasCode(err, mysql.ER_LOCK_DEADLOCK) }

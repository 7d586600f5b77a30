package snapshot

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
)

func TestAReadIsRepeatedPastSomeDeadlocks(t *testing.T) {
	for deadlocks, wantFailure := range map[int]bool{0: false, 3: false, deadlockAttempts: true} {
		calls := 0
		_, err := pastDeadlocks(func(string) ([][]string, error) {
			calls++
			if calls <= deadlocks {
				return nil, mysql.NewDefaultError(mysql.ER_LOCK_DEADLOCK)
			}
			return nil, nil
		})("SHOW CREATE TABLE t")
		if (err != nil) != wantFailure {
			t.Errorf("after %d deadlocks: %v", deadlocks, err)
		}
	}
}

package keeper

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// note describes rows that were copied for a statement that may yet fail. It is the history's comment until the
// outcome is known, so that after a crash the table can tell: it still has those very rows, or it does not.
type note struct {
	Event      history.Event
	At         string
	Partitions string
	Digest     string
}

const notePrefix = "tableroute 1 "

func (j *job) readNote(t table) (*note, error) {
	rows, err := j.query("SELECT table_comment FROM information_schema.tables WHERE table_schema = " +
		sqltext.String(t.policy.History.Schema) + " AND table_name = " + sqltext.String(t.policy.History.Table))
	if len(rows) == 0 || !strings.HasPrefix(rows[0][0], notePrefix) {
		return nil, err
	}
	var n note
	if err := json.Unmarshal([]byte(rows[0][0][len(notePrefix):]), &n); err != nil {
		return nil, fmt.Errorf("%w: the comment of %s is damaged: %w; set it to ''", history.ErrHistory,
			t.policy.History, err)
	}
	return &n, nil
}

func (j *job) writeNote(t table, n *note) error {
	comment := ""
	if n != nil {
		text, _ := json.Marshal(n) // It holds only strings.
		comment = notePrefix + string(text)
	}
	comment = strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(comment)
	return j.change("ALTER TABLE " + sqltext.Name(t.policy.History) + " COMMENT = '" + comment + "'")
}

// digest sums up the rows of a table or of some partitions. It is empty if there are none, or no such partitions.
func (j *job) digest(kept history.Table, partitions string) (string, error) {
	var values []string
	for _, c := range kept.Columns {
		values = append(values, "CRC32("+sqltext.Identifier(c.Name)+")")
	}
	sum := "SUM(CRC32(CONCAT_WS(',', " + strings.Join(values, ", ") + ")))"
	rows, err := j.query("SELECT CONCAT(COUNT(*), ':', " + sum + ") FROM " + sqltext.Name(kept.Name) + partitions)
	if mysqlerr.HasCode(err, mysql.ER_UNKNOWN_PARTITION, mysql.ER_PARTITION_CLAUSE_ON_NONPARTITIONED) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// copyRows copies what a statement is about to remove from one table. It returns nil if that is nothing.
func (j *job) copyRows(t table, removals []history.Removal) (*note, error) {
	s, err := j.survey(t)
	if err != nil || !s.exists {
		return nil, err
	}
	n := &note{Event: removals[0].Event}
	if n.Event == history.Drop && !j.holdsTables && removals[0].Partitions == "" {
		for _, guard := range s.Guards() { // If the table stays, mending it takes them away.
			if err := j.change(guard.Create()); err != nil {
				return nil, err
			}
		}
	}
	var partitions []string
	for _, removal := range removals {
		if n.Digest, err = j.digest(s.Table, removal.Partitions); err != nil {
			return nil, err
		}
		if n.Digest != "" {
			partitions = append(partitions, removal.Partitions)
		}
	}
	if len(partitions) == 0 {
		return nil, nil
	}
	n.Partitions = history.JoinPartitions(partitions)
	if len(removals) > 1 {
		if n.Digest, err = j.digest(s.Table, n.Partitions); err != nil {
			return nil, err
		}
	}
	// The time also tells these rows from earlier ones, which a client that sets its timestamp could make it not do.
	rows, err := j.query(fmt.Sprintf("SELECT IFNULL(MAX(`%s`) + INTERVAL 1 MICROSECOND, %s) FROM %s "+
		"WHERE `%[1]s` >= %[2]s AND `%[1]s` < %[2]s + INTERVAL 1 SECOND AND `%[4]s` = '%[5]s'",
		history.TimeColumn, history.Now, sqltext.Name(t.policy.History), history.EventColumn, n.Event))
	if err != nil {
		return nil, err
	}
	n.At = rows[0][0]
	if err := j.writeNote(t, n); err != nil {
		return nil, err
	}
	return n, j.change(s.Copy(n.Event, sqltext.String(n.At), n.Partitions))
}

// settle keeps the copied rows if the statement ran, and otherwise takes them back.
func (j *job) settle(t table, n note, ran bool) error {
	if !ran {
		err := j.change(fmt.Sprintf("DELETE FROM %s WHERE `%s` = %s AND `%s` = %s", sqltext.Name(t.policy.History),
			history.TimeColumn, sqltext.String(n.At), history.EventColumn, sqltext.String(string(n.Event))))
		if err != nil {
			return err
		}
	}
	return j.writeNote(t, nil)
}

// settleLeftover errs on the side of keeping a row twice.
func (j *job) settleLeftover(t table, n note) error {
	s, err := j.survey(t)
	now := ""
	if err == nil && s.exists {
		now, err = j.digest(s.Table, n.Partitions)
	}
	if err != nil {
		return err
	}
	return j.settle(t, n, now != n.Digest)
}

package kafka

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

const (
	offsetsColumns = `(
  group_name VARCHAR(255) NOT NULL, topic VARCHAR(255) NOT NULL, topic_partition INT NOT NULL,
  format SMALLINT UNSIGNED NOT NULL,
  holder VARCHAR(64) NOT NULL, topic_id CHAR(32) NOT NULL, next_offset BIGINT NOT NULL, frontier BLOB NOT NULL,
  PRIMARY KEY (group_name, topic, topic_partition))`

	groupsColumns = `(
  topics_digest BIGINT UNSIGNED NOT NULL PRIMARY KEY,
  format SMALLINT UNSIGNED NOT NULL, group_name VARCHAR(255) NOT NULL)`
)

// mark is how far a partition is applied.
type mark struct {
	offset int64 // of the first record that is not, or earliest
	frontier
}

// earliest is the offset of a partition that has not been read yet.
const earliest = -1

// frontier is what other processes need to know about a partition.
type frontier struct {
	// Order is that of the latest event that it has shown. All before it are applied, and it may be.
	Order debezium.Order `json:"order"`
	// Table is that event's table, if it is a row change.
	Table   routing.Name `json:"table"`
	Content content      `json:"content"`
}

// content is what a partition has been seen to hold.
type content uint8

const (
	anything content = iota // it has shown nothing yet
	onlyRows
	schemaChanges
)

// offsets is a group's rows in apply_offsets.
type offsets struct {
	writer *apply.Writer
	table  *apply.StatusTable
	group  string
	holder string // what this session writes in the rows that it has claimed
}

func openOffsets(w *apply.Writer, o Options) (*offsets, error) {
	table, err := w.StatusTable("apply_offsets", offsetsColumns)
	if err != nil {
		return nil, err
	}
	group := o.Group
	if group == "" {
		group, err = defaultGroup(w, o.Topics.String())
	}
	return &offsets{w, table, group, rand.Text()}, err
}

// defaultGroup returns a name that is the same for every process that brings these topics to this target,
// by whatever address, and for no other.
func defaultGroup(w *apply.Writer, topics string) (string, error) {
	table, err := w.StatusTable("apply_groups", groupsColumns)
	if err != nil {
		return "", err
	}
	digest := xxhash.Sum64String(w.Router().Origin() + "\x00" + topics)
	_, err = w.Query(fmt.Sprintf("INSERT IGNORE INTO %s VALUES (%d,%d,'tableroute-%s')",
		table.Name, digest, apply.StatusFormat, strings.ToLower(rand.Text())))
	if err != nil {
		return "", err
	}
	rows, err := table.Select("group_name", fmt.Sprintf("WHERE topics_digest=%d", digest))
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

func (o *offsets) where(id partitionID) string {
	return fmt.Sprintf("WHERE group_name=%s AND topic=%s AND topic_partition=%d",
		sqltext.String(o.group), sqltext.String(id.topic), id.number)
}

// claim makes this session the only one that can commit for a partition, and reads its mark.
func (o *offsets) claim(p *partition) error {
	topicID := fmt.Sprintf("%x", p.topicID)
	_, err := o.writer.Query(fmt.Sprintf("INSERT INTO %s VALUES (%s,%s,%d,%d,'%s','%s',%d,'{}') "+
		"ON DUPLICATE KEY UPDATE holder=VALUES(holder)", o.table.Name,
		sqltext.String(o.group), sqltext.String(p.topic), p.number, apply.StatusFormat, o.holder, topicID, earliest))
	if err != nil {
		return err
	}
	rows, err := o.table.Select("next_offset, frontier, topic_id", o.where(p.partitionID))
	if err != nil {
		return err
	}
	if known := rows[0][2]; known != topicID && strings.Trim(known, "0") != "" && p.topicID != [16]byte{} {
		return o.gone(p.partitionID, "its topic has been deleted and made again")
	}
	p.mark, err = o.parse(rows[0])
	p.next, p.saved = p.offset, p.mark
	p.row = &offsetRow{
		key: p.String(), update: "UPDATE " + o.table.Name + " SET next_offset=",
		where: " " + o.where(p.partitionID) + " AND holder='" + o.holder + "'",
	}
	return err
}

func (o *offsets) gone(id partitionID, cause string) error {
	return fmt.Errorf("%w: %s no longer has the next event to apply, since %s; take a new snapshot of its table, "+
		"then run DELETE FROM %s WHERE group_name=%s AND topic=%s",
		ErrKafka, id, cause, o.table.Name, sqltext.String(o.group), sqltext.String(id.topic))
}

func (o *offsets) parse(row []string) (m mark, err error) {
	m.offset, _ = strconv.ParseInt(row[0], 10, 64) // The server holds it as one.
	if err := json.Unmarshal([]byte(row[1]), &m.frontier); err != nil {
		return m, fmt.Errorf("%w: a frontier in %s cannot be read: %w; set it to '{}'",
			apply.ErrStatus, o.table.Name, err)
	}
	return m, nil
}

// all returns the marks of the group's partitions.
func (o *offsets) all() (map[partitionID]mark, error) {
	rows, err := o.table.Select("next_offset, frontier, topic, topic_partition",
		"WHERE group_name="+sqltext.String(o.group))
	marks := make(map[partitionID]mark, len(rows))
	for _, row := range rows {
		number, _ := strconv.ParseInt(row[3], 10, 32)
		marks[partitionID{row[2], int32(number)}], err = o.parse(row)
		if err != nil {
			break
		}
	}
	return marks, err
}

// offsetRow is the SQL around a claimed partition's mark.
type offsetRow struct{ key, update, where string }

// checkpoint is an [apply.Fence]: its transaction commits only while the session holds the partition.
type checkpoint struct {
	row *offsetRow
	mark
}

func (c *checkpoint) Key() string { return c.row.key }

func (c *checkpoint) AppendSQL(dst []byte) []byte {
	frontier, _ := json.Marshal(c.frontier) // only numbers and strings
	return fmt.Appendf(dst, "%s%d, frontier=X'%x'%s", c.row.update, c.offset, frontier, c.row.where)
}

func (c *checkpoint) Lost() error {
	return fmt.Errorf("%w: another process has taken over %s", apply.ErrLost, c.row.key)
}

package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

// refusalPrefix starts the messages of the proxy's own, which hold names but no values.
const refusalPrefix = "tableroute: "

// Errors with which a server hangs up: ER_CONNECTION_KILLED and ER_CLIENT_INTERACTION_TIMEOUT among them.
var partingErrors = []uint16{mysql.ER_SERVER_SHUTDOWN, 1927, 4031}

// answer is how a server answered one command.
type answer struct {
	record.Outcome
	message    string // of the server's error
	refusal    string // the proxy's own message
	preparedID uint32
	columns    []column // of the last result with rows, if those were read
}

type column struct {
	name string
	kind byte
}

// cause returns the name that starts a refusal.
func (a *answer) cause() routing.Cause {
	name, _, _ := strings.Cut(a.refusal, ":")
	return routing.Cause(name)
}

// rowReader is given the rows of a reply.
type rowReader interface {
	StartRows(types []byte)
	Row(payload []byte)
}

// table keeps rows as text, with "" for NULL.
type table struct {
	binary bool
	types  []byte
	rows   [][]string
}

func (t *table) StartRows(types []byte) { t.types = types }

func (t *table) Row(payload []byte) {
	cells := make([][]byte, len(t.types))
	parse := wire.ParseTextRow
	if t.binary {
		parse = func(payload []byte, cells [][]byte) error { return wire.ParseBinaryValues(payload, t.types, cells) }
	}
	if parse(payload, cells) != nil {
		return
	}
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = string(cell)
	}
	t.rows = append(t.rows, row)
}

// exchange sends a command and reads all of its reply. rows may be nil. Any error is errLost.
func (l *link) exchange(command []byte, upload [][]byte, rows rowReader) (answer, error) {
	stop := l.watch()
	defer stop()
	defer l.conn.Trim()
	start := time.Now()
	l.conn.SetSequence(0)
	if err := l.conn.Send(command); err != nil {
		return answer{}, fmt.Errorf("%w: %w: %w", errLost, errNotSent, err)
	}
	a, err := l.readReply(wire.NewReply(command, 0), upload, rows)
	l.used = time.Now()
	a.Elapsed = cmp.Or(time.Duration(l.stopwatch.elapsed.Swap(0)), l.used.Sub(start))
	switch {
	case err != nil:
		return a, fmt.Errorf("%w: %w", errLost, err)
	case slices.Contains(partingErrors, a.Error):
		return a, fmt.Errorf("%w with error %d", errLost, a.Error)
	case a.Error != 0 && command[0] != mysql.COM_PING: // an error does not say whether a transaction is open
		if l.ping() != nil {
			return a, fmt.Errorf("%w after error %d", errLost, a.Error)
		}
	}
	return a, nil
}

func (l *link) ping() error {
	_, err := l.exchange([]byte{mysql.COM_PING}, nil, nil)
	return err
}

func (l *link) readReply(reply wire.Reply, upload [][]byte, rows rowReader) (a answer, err error) {
	for !reply.Done() {
		payload, err := l.conn.ReadPacket()
		if err != nil {
			return a, err
		}
		part, err := reply.Next(payload)
		switch {
		case err != nil:
		case part == wire.PartEnd:
			l.takeEnd(&a, &reply)
		case part == wire.PartPrepared:
			a.preparedID = reply.Prepared.ID
		case part == wire.PartUploadRequest: // whichever file it asks for, it gets the client's upload
			err = l.sendUpload(upload)
		case rows != nil:
			err = a.takeRows(part, payload, rows)
		}
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

func (l *link) takeEnd(a *answer, reply *wire.Reply) {
	failure := reply.Err
	if failure == nil {
		a.AffectedRows, a.InsertID = reply.OK.AffectedRows, reply.OK.InsertID
		l.inTransaction = reply.OK.Status&mysql.SERVER_STATUS_IN_TRANS != 0
		return
	}
	a.Error, a.message = failure.Code, failure.Message
	if text, isOurs := strings.CutPrefix(a.message, refusalPrefix); isOurs && a.Error == mysql.ER_UNKNOWN_ERROR {
		a.refusal = text
	}
}

func (a *answer) takeRows(part wire.Part, payload []byte, rows rowReader) error {
	switch part {
	case wire.PartColumnCount:
		a.columns = nil
	case wire.PartColumn:
		c, err := wire.ParseColumn(payload)
		a.columns = append(a.columns, column{string(c.Name), c.Type})
		return err
	case wire.PartSeparator:
		types := make([]byte, len(a.columns))
		for i, c := range a.columns {
			types[i] = c.kind
		}
		rows.StartRows(types)
	case wire.PartRow:
		rows.Row(payload)
	}
	return nil
}

func (l *link) sendUpload(upload [][]byte) error {
	for _, data := range upload {
		if err := l.conn.WritePacket(data); err != nil {
			return err
		}
	}
	return l.conn.Send(nil)
}

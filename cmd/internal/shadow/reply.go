package shadow

import (
	"hash/maphash"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/report"
	"github.com/tableroute/tableroute/internal/wire"
)

// refusalPrefix starts the messages of the proxy's own, which hold names but no values.
const refusalPrefix = "tableroute: "

// compare sends a request, and measures what the target's outcome has of it.
func (l *link) compare(r *request) (report.Outcome, error) {
	var rows, hash uint64
	var eachRow func([]byte)
	if l.hashRows {
		eachRow = func(row []byte) { rows, hash = rows+1, hash+maphash.Bytes(rowSeed, row) }
	}
	start := time.Now()
	outcome, err := l.exchange(r.command, r.upload, eachRow)
	outcome.Rows, outcome.Hash, outcome.Elapsed = rows, hash, time.Since(start)
	return outcome, err
}

// exchange sends a command and reads all of its reply. eachRow may be nil.
func (l *link) exchange(command []byte, upload [][]byte, eachRow func([]byte)) (report.Outcome, error) {
	defer l.conn.Trim()
	l.conn.SetSequence(0)
	err := l.conn.Send(command)
	var end verdict
	for end.more = true; err == nil && end.more; {
		end, err = l.readResult(upload, eachRow)
	}
	if err == nil && end.Error != 0 && command[0] != mysql.COM_PING { // an error does not say whether a transaction is open
		_, err = l.exchange([]byte{mysql.COM_PING}, nil, nil)
	}
	return end.Outcome, err
}

// verdict is the end of one result.
type verdict struct {
	report.Outcome
	status uint16
	more   bool
}

func (l *link) readResult(upload [][]byte, eachRow func([]byte)) (verdict, error) {
	payload, err := l.conn.ReadPacket()
	switch {
	case err != nil:
		return verdict{}, err
	case wire.EndsRows(payload) || payload[0] == mysql.OK_HEADER:
		return l.parseVerdict(payload)
	case payload[0] == mysql.LocalInFile_HEADER: // whichever file it asks for, it gets the client's upload
		for _, data := range append(upload, nil) {
			if err := l.conn.WritePacket(data); err != nil {
				return verdict{}, err
			}
		}
		if err := l.conn.Flush(); err != nil {
			return verdict{}, err
		}
		return l.readResult(nil, nil)
	}
	columns, err := l.readList(nil)
	if err != nil || columns.Error != 0 {
		return columns, err
	}
	end, err := l.readList(eachRow)
	end.more = end.more || end.Error == 0 && columns.status&mysql.SERVER_PS_OUT_PARAMS != 0
	return end, err
}

// readList reads column definitions or rows, up to the EOF or error that ends them.
func (l *link) readList(each func([]byte)) (verdict, error) {
	for {
		payload, err := l.conn.ReadPacket()
		switch {
		case err != nil:
			return verdict{}, err
		case wire.EndsRows(payload):
			return l.parseVerdict(payload)
		case each != nil:
			each(payload)
		}
	}
}

func (l *link) parseVerdict(payload []byte) (verdict, error) {
	if wire.IsErr(payload) {
		failure, err := wire.ParseErr(payload)
		end := verdict{Outcome: report.Outcome{Error: failure.Code}}
		if text, isOurs := strings.CutPrefix(failure.Message, refusalPrefix); isOurs && failure.Code == mysql.ER_UNKNOWN_ERROR {
			end.Refusal = text
		}
		return end, err
	}
	ok, err := wire.ParseOK(payload, 0)
	l.inTransaction = ok.Status&mysql.SERVER_STATUS_IN_TRANS != 0
	return verdict{report.Outcome{AffectedRows: ok.AffectedRows, InsertID: ok.InsertID}, ok.Status, ok.Status&mysql.SERVER_MORE_RESULTS_EXISTS != 0}, err
}

func (l *link) prepare(command []byte) (preparation, error) {
	defer l.conn.Trim()
	l.conn.SetSequence(0)
	if err := l.conn.Send(command); err != nil {
		return preparation{}, err
	}
	payload, err := l.conn.ReadPacket()
	if err != nil {
		return preparation{}, err
	}
	if wire.IsErr(payload) {
		end, err := l.parseVerdict(payload)
		return preparation{failure: end.Outcome}, err
	}
	ok, err := wire.ParsePrepareOK(payload)
	var end verdict
	for _, count := range [...]int{ok.Parameters, ok.Columns} {
		if count > 0 && err == nil && end.Error == 0 {
			end, err = l.readList(nil)
		}
	}
	return preparation{ok.ID, end.Outcome}, err
}

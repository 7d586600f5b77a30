package debezium

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// position is a place in a source's binary log. The zero position is before all others.
type position struct {
	source string // the connector's name for the server
	server uint64 // 0 when unknown, as in a snapshot
	file   string
	offset uint64 // counts on past 32 bits, where the connector's wraps
	gtid   gtid
}

// gtid names a transaction in the same way on every replica. It is zero where there is none.
type gtid struct {
	series uint32 // a digest of MySQL's server UUID and tag, or of MariaDB's domain
	number uint64
}

// parseGTID reads uuid:7, uuid:tag:7 or 0-1-7. Anything else is no GTID.
func parseGTID(text []byte) gtid {
	end := bytes.LastIndexAny(text, ":-")
	if end < 0 {
		return gtid{}
	}
	series := text[:end]
	if text[end] == '-' {
		series, _, _ = bytes.Cut(series, []byte("-"))
	}
	number, err := strconv.ParseUint(string(text[end+1:]), 10, 64)
	if err != nil || bytes.ContainsRune(series, ',') || text[end] == '-' && bytes.ContainsRune(text, ':') {
		return gtid{}
	}
	return gtid{uint32(xxhash.Sum64(series)) | 1, number}
}

// orders reports whether the two are counted by one series.
func (g gtid) orders(h gtid) bool { return g.series != 0 && g.series == h.series }

// compare returns 0 for one transaction, and for two whose GTIDs do not order them.
func (g gtid) compare(h gtid) int {
	if !g.orders(h) {
		return 0
	}
	return cmp.Compare(g.number, h.number)
}

func (p position) String() string {
	return fmt.Sprintf("%s:%d of source %q (server id %d)", p.file, p.offset, p.source, p.server)
}

// log splits binlog.000042 into its name and its number, which can outgrow its padding.
func (p position) log() (name string, number uint64) {
	end := len(p.file)
	for end > 0 && p.file[end-1] >= '0' && p.file[end-1] <= '9' {
		end--
	}
	number, _ = strconv.ParseUint(p.file[end:], 10, 64) // a log without a number has one file
	return p.file[:end], number
}

// comparable reports whether the two positions can be put in order.
func (p position) comparable(q position) bool {
	switch {
	case p.file == "" || q.file == "":
		return p.source == q.source || p.source == "" || q.source == ""
	case p.source != q.source:
		return false
	case p.gtid.orders(q.gtid):
		return true
	case p.server != q.server && p.server != 0 && q.server != 0:
		return false
	case p.file == q.file:
		return true
	}
	pName, _ := p.log()
	qName, _ := q.log()
	return pName == qName
}

// compare goes by GTIDs first, since they outlast a move to another replica, whose log is numbered otherwise.
func (p position) compare(q position) int {
	if order := p.gtid.compare(q.gtid); order != 0 {
		return order
	}
	return p.compareInLog(q)
}

func (p position) compareInLog(q position) int {
	if p.file == q.file {
		return cmp.Compare(p.offset, q.offset)
	}
	_, pNumber := p.log()
	_, qNumber := q.log()
	return cmp.Or(cmp.Compare(pNumber, qNumber), cmp.Compare(p.offset, q.offset), strings.Compare(p.file, q.file))
}

// sameTransaction reports whether both are known to be in one.
func (p position) sameTransaction(q position) bool { return p.gtid.series != 0 && p.gtid == q.gtid }

type storedPosition struct {
	Source string `json:"source,omitempty"`
	File   string `json:"file,omitempty"`
	Offset uint64 `json:"pos,omitempty"`
	Series uint32 `json:"gtid_series,omitempty"`
	Number uint64 `json:"gtid_number,omitempty"`
}

// MarshalJSON leaves out the server id, which has no part in the order.
func (p position) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedPosition{p.source, p.file, p.offset, p.gtid.series, p.gtid.number})
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (p *position) UnmarshalJSON(text []byte) error {
	var s storedPosition
	err := json.Unmarshal(text, &s)
	*p = position{source: s.Source, file: s.File, offset: s.Offset, gtid: gtid{s.Series, s.Number}}
	return err
}

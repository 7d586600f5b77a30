package wire

import (
	"bytes"
	"errors"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// replyPackets gives each kind of packet a letter. An upper-case one announces more results.
var replyPackets = map[rune]string{
	'o': "\x00\x00\x00\x02\x00\x00\x00", 'O': "\x00\x00\x00\x0a\x00\x00\x00",
	'e': "\xfe\x00\x00\x02\x00", 'E': "\xfe\x00\x00\x0a\x00",
	'k': "\xfe\x00\x00\x02\x00\x00\x00", // the OK in place of an EOF
	'@': "\xfe\x00\x00\x40\x00",         // a cursor is open
	'>': "\xfe\x00\x00\x02\x10",         // OUT parameters
	'!': "\xff\x01\x02#HY000failed", '2': "\x02", 'c': "\x03def", 'r': "\x00\x00", 'f': "\xfbfile", 't': "Uptime",
	'p': "\x00\x01\x00\x00\x00\x02\x00\x01\x00\x00\x00\x00", // two columns and one parameter
	'q': "\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00", // none of either
}

func TestAReplyEndsWhereItShould(t *testing.T) {
	const (
		letters         = ".#c,rfpt" // of the parts, in their order
		query, cursor   = "\x03", "\x17\x01\x00\x00\x00\x01"
		classic, modern = 0, Capabilities(mysql.CLIENT_DEPRECATE_EOF)
	)
	for _, test := range []struct {
		command        string
		capabilities   Capabilities
		packets, parts string
	}{
		{query, classic, "o", "."},
		{query, classic, "OO!", "..."},
		{query, classic, "2ccerre", "#cc,rr."},
		{query, classic, "2ccErE2c!", "#cc,r.#c."},
		{query, modern, "2ccrk", "#ccr."},
		{query, modern, "2ccr!", "#ccr."},
		{query, modern, "fOfo", "f.f."},
		{cursor, classic, "2cc@", "#cc."},
		{cursor, classic, "2ccere", "#cc,r."},
		{"\x17\x01\x00\x00\x00\x00", classic, "2cc>reo", "#cc,r.."},
		{"\x1c", classic, "rre", "rr."},
		{"\x16", classic, "pcecce", "pc,cc,"},
		{"\x16", modern, "pccc", "pccc"},
		{"\x16", classic, "q", "p"},
		{"\x16", classic, "!", "."},
		{"\x04", classic, "cce", "cc."},
		{"\x09", classic, "t", "t"},
		{"\x0e", classic, "O", "."},
		{"\x19", classic, "", ""},
	} {
		reply, parts := NewReply([]byte(test.command), test.capabilities), ""
		for _, letter := range test.packets {
			part, err := reply.Next([]byte(replyPackets[letter]))
			must(t, err)
			parts += letters[part : part+1]
		}
		if parts != test.parts || !reply.Done() {
			t.Errorf("%q, %s: got %s and done=%v, want %s", test.command, test.packets, parts, reply.Done(), test.parts)
		}
		if _, err := reply.Next([]byte(replyPackets['o'])); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: one more packet gave %v", test.packets, err)
		}
	}
}

// FuzzReply checks that no packets make the reader panic, and that an error always ends a reply.
func FuzzReply(f *testing.F) {
	f.Add(mysql.COM_QUERY, []byte("\x01|\x03def|"+replyPackets['e']+"|\x01a|"+replyPackets['!']), false)
	f.Add(mysql.COM_STMT_PREPARE, []byte(replyPackets['p']+"|a|b|c"), true)
	f.Fuzz(func(t *testing.T, command byte, packets []byte, deprecateEOF bool) {
		var capabilities Capabilities
		if deprecateEOF {
			capabilities = Capabilities(mysql.CLIENT_DEPRECATE_EOF)
		}
		reply := NewReply([]byte{command}, capabilities)
		for payload := range bytes.SplitSeq(packets, []byte("|")) {
			if _, err := reply.Next(payload); err != nil {
				return
			}
			if IsErr(payload) && (!reply.Done() || reply.Err == nil) {
				t.Fatal("the reply goes on after an error")
			}
		}
	})
}

package lex

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"

	mysqlcharset "github.com/pingcap/tidb/pkg/parser/charset"
)

// Charset is a character set that a client may send statements in.
type Charset struct {
	Name     string
	encoding encoding.Encoding // nil if only ASCII can be converted
	classes  [256]class
	// pair is set where a character's second byte can look like \ or a backtick.
	pair func(lead, trail byte) bool
}

// UTF8 is the charset of names everywhere outside a client's statement.
var UTF8 = newCharset("utf8mb4", encoding.Nop, 0, nil)

const noBreakSpace = 0xA0

var charsets = byName(
	UTF8,
	newCharset("utf8mb3", encoding.Nop, 0, nil),
	newCharset("utf8", encoding.Nop, 0, nil),
	newCharset("binary", encoding.Nop, 0, nil), // servers take its names as UTF-8
	newCharset("latin1", charmap.Windows1252, noBreakSpace, nil),
	newCharset("latin2", charmap.ISO8859_2, noBreakSpace, nil),
	newCharset("latin5", charmap.ISO8859_9, noBreakSpace, nil),
	newCharset("latin7", charmap.ISO8859_13, noBreakSpace, nil),
	newCharset("greek", charmap.ISO8859_7, noBreakSpace, nil),
	newCharset("hebrew", charmap.ISO8859_8, noBreakSpace, nil),
	newCharset("cp1250", charmap.Windows1250, noBreakSpace, nil),
	newCharset("cp1251", charmap.Windows1251, 0, nil),
	newCharset("cp1256", charmap.Windows1256, 0, nil),
	newCharset("cp1257", charmap.Windows1257, 0, nil),
	newCharset("cp850", charmap.CodePage850, 0, nil),
	newCharset("cp852", charmap.CodePage852, 0xFF, nil),
	newCharset("cp866", charmap.CodePage866, 0xFF, nil),
	newCharset("koi8r", charmap.KOI8R, 0, nil),
	newCharset("koi8u", charmap.KOI8U, 0, nil),
	newCharset("macroman", charmap.Macintosh, 0, nil),
	newCharset("tis620", charmap.Windows874, 0, nil),
	newCharset("euckr", korean.EUCKR, 0, nil),
	newCharset("ujis", japanese.EUCJP, 0, nil),
	newCharset("eucjpms", japanese.EUCJP, 0, nil),
	newCharset("gb2312", simplifiedchinese.GBK, 0, nil),
	newCharset("gbk", simplifiedchinese.GBK, 0, gbkPair),
	newCharset("gb18030", simplifiedchinese.GB18030, 0, gbkPair),
	newCharset("big5", traditionalchinese.Big5, 0, big5Pair),
	newCharset("sjis", japanese.ShiftJIS, 0, sjisPair),
	newCharset("cp932", japanese.ShiftJIS, 0, sjisPair),
)

func within(c, low, high byte) bool { return low <= c && c <= high }

func gbkPair(lead, trail byte) bool {
	return within(lead, 0x81, 0xFE) && (within(trail, 0x40, 0x7E) || within(trail, 0x80, 0xFE))
}

func big5Pair(lead, trail byte) bool {
	return within(lead, 0xA1, 0xF9) && (within(trail, 0x40, 0x7E) || within(trail, 0xA1, 0xFE))
}

func sjisPair(lead, trail byte) bool {
	return (within(lead, 0x81, 0x9F) || within(lead, 0xE0, 0xFC)) &&
		(within(trail, 0x40, 0x7E) || within(trail, 0x80, 0xFC))
}

// newCharset takes the non-ASCII byte that the server reads as a space, or 0.
func newCharset(name string, enc encoding.Encoding, space byte, pair func(lead, trail byte) bool) *Charset {
	c := &Charset{Name: name, encoding: enc, classes: byteClasses(), pair: pair}
	if space != 0 {
		c.classes[space] = classSpace
	}
	return c
}

func byName(list ...*Charset) map[string]*Charset {
	named := make(map[string]*Charset, len(list))
	for _, c := range list {
		named[c.Name] = c
	}
	return named
}

// CharsetNamed returns a charset by its MySQL name. In one that is not known,
// only ASCII names can be read or written.
func CharsetNamed(name string) *Charset {
	name = strings.ToLower(name)
	if c, ok := charsets[name]; ok {
		return c
	}
	return newCharset(name, nil, 0, nil)
}

// otherCharsets are those that servers have besides the ones above.
var otherCharsets = NewWords(`ARMSCII8 ASCII DEC8 GEOSTD8 HP8 KEYBCS2 MACCE SWE7 UCS2 UTF16 UTF16LE UTF32`)

// IsCharset reports whether a server has a charset of this name.
func IsCharset(name string) bool {
	return charsets[strings.ToLower(name)] != nil || otherCharsets[strings.ToUpper(name)]
}

// CharsetOfCollation returns the charset of a collation id. Ids that are not
// in MySQL's list are newer collations, nearly all of them for UTF-8.
func CharsetOfCollation(id uint16) *Charset {
	const mariaDBNoPad = 0x400 // added to the id of the padded collation
	if id&^0x3FF == mariaDBNoPad {
		id -= mariaDBNoPad
	}
	collation, err := mysqlcharset.GetCollationByID(int(id))
	if err != nil {
		return UTF8
	}
	return CharsetNamed(collation.CharsetName)
}

// IsASCII reports whether text reads the same in every client charset.
func IsASCII(text []byte) bool {
	for _, c := range text {
		if c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// IsUTF8 reports whether text in this charset needs no conversion.
func (c *Charset) IsUTF8() bool { return c.encoding == encoding.Nop }

// Decode converts text to UTF-8. It fails if that would lose anything.
func (c *Charset) Decode(text []byte) (string, bool) {
	if c.IsUTF8() || IsASCII(text) {
		return string(text), true
	}
	if c.encoding == nil {
		return "", false
	}
	decoded, err := c.encoding.NewDecoder().Bytes(text)
	return string(decoded), err == nil && !bytes.ContainsRune(decoded, utf8.RuneError)
}

// Encode converts UTF-8 text to this charset. It fails if a character has no place there.
func (c *Charset) Encode(text string) ([]byte, bool) {
	raw := []byte(text)
	if c.IsUTF8() || IsASCII(raw) {
		return raw, true
	}
	if c.encoding == nil {
		return nil, false
	}
	encoded, err := c.encoding.NewEncoder().Bytes(raw)
	return encoded, err == nil
}

// width is how many bytes to step over at text[i] without landing on a trail
// byte that looks like ASCII.
func (c *Charset) width(text []byte, i int) int {
	if c.pair != nil && i+1 < len(text) && c.pair(text[i], text[i+1]) {
		return 2
	}
	return 1
}

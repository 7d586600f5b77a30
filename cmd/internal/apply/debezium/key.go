package debezium

import (
	"bytes"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/cmd/internal/apply/debezium/internal/column"
)

// A key's digest is blind to all that a collation may be blind to. Its high half covers all but the letters,
// and its low half the letters too. Only a server knows which letters equal one that is not ASCII,
// so a key with such a letter has no low half, and may equal any other with its high half.
const letterBits = math.MaxUint32

func withoutLetters(key uint64) uint64 { return key &^ letterBits }

// key returns the digest of the image's key, or everyKey. It is stored.
func (img *image) key(l *layout) uint64 {
	var coarse, fine uint64
	isASCII := true
	for _, i := range l.plan.Key() {
		switch d := img.data[i]; {
		case d.Kind == column.Absent, d.Kind == column.Text && bytes.ContainsFunc(d.Bytes, isOtherDigit):
			return everyKey
		case d.Kind == column.Text:
			digits, letters := digestText(d.Bytes)
			coarse, fine = mix(coarse, digits), mix(fine, letters)
			isASCII = isASCII && !bytes.ContainsFunc(d.Bytes, func(r rune) bool { return r >= utf8.RuneSelf })
		default:
			coarse = mix(coarse, xxhash.Sum64(d.Bytes))
		}
	}
	key := withoutLetters(coarse) | 1<<63 // so that it is neither noKey nor everyKey
	if isASCII {
		key |= (coarse^fine)&letterBits | 1
	}
	return key
}

func isOtherDigit(r rune) bool { return r >= utf8.RuneSelf && unicode.IsNumber(r) }

// digestText returns a digest of the ASCII digits, and one of those and the ASCII letters in either case.
func digestText(text []byte) (digits, letters uint64) {
	const prime = 1099511628211
	for _, c := range text {
		switch lower := c | 0x20; {
		case c >= '0' && c <= '9':
			digits, letters = digits*prime+uint64(c), letters*prime+uint64(c)
		case lower >= 'a' && lower <= 'z':
			letters = letters*prime + uint64(lower)
		}
	}
	return digits, letters
}

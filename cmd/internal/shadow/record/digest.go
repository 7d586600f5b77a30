package record

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/unicode/norm"

	"github.com/tableroute/tableroute/internal/wire"
)

// Digest stands for the rows of a reply. It holds none of their values.
type Digest struct {
	Rows uint64
	// Sum is the same for the same rows in any order.
	Sum     uint64
	Columns []ColumnDigest
}

// ColumnDigest stands for the values of one column.
type ColumnDigest struct {
	// Sum is the same for the same values in any order.
	Sum uint32
	// Order is the same for the same sequence, where values that a usual collation ties count as one.
	// It is 0 unless the statement sorts.
	Order uint32
}

// Hasher makes a Digest. Its hashes are stored, so they may not change within a version of the format.
type Hasher struct {
	digest        Digest
	binary, sorts bool
	types         []byte
	cells         [][]byte
}

// Reset starts a reply, whose rows are in the binary or the text format. The last Digest is no longer valid.
func (h *Hasher) Reset(binary, sorts bool) {
	h.digest, h.binary, h.sorts = Digest{Columns: h.digest.Columns[:0]}, binary, sorts
}

// StartRows starts a result whose columns have the given types.
func (h *Hasher) StartRows(types []byte) {
	h.types = append(h.types[:0], types...)
	h.cells = slices.Grow(h.cells[:0], len(types))[:len(types)]
	for len(h.digest.Columns) < len(types) {
		h.digest.Columns = append(h.digest.Columns, ColumnDigest{})
	}
}

// Row adds a row.
func (h *Hasher) Row(payload []byte) {
	defer clear(h.cells) // they point into the payload
	h.digest.Rows++
	if h.split(payload) != nil {
		h.digest.Sum += xxhash.Sum64(payload)
		return
	}
	var row uint64
	for i, cell := range h.cells {
		value := h.hashValue(cell, h.types[i])
		row = mix(row, value)
		column := &h.digest.Columns[i]
		column.Sum += uint32(value)
		if !h.sorts {
			continue
		}
		if kind := h.types[i]; cell != nil && !wire.IsInteger(kind) && !wire.IsFloat(kind) && !wire.IsTemporal(kind) {
			value = hashLoosely(cell)
		}
		column.Order = uint32(mix(uint64(column.Order), value))
	}
	h.digest.Sum += row
}

// Digest returns what has been added since Reset.
func (h *Hasher) Digest() Digest { return h.digest }

func (h *Hasher) split(payload []byte) error {
	if h.binary {
		return wire.ParseBinaryValues(payload, h.types, h.cells)
	}
	return wire.ParseTextRow(payload, h.cells)
}

func (h *Hasher) hashValue(cell []byte, kind byte) uint64 {
	switch {
	case cell == nil:
		return 1
	case h.binary && wire.IsInteger(kind): // one server may call a value INT where another says BIGINT
		cell = bytes.TrimRight(cell, "\x00")
	}
	return xxhash.Sum64(cell)
}

func mix(state, value uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	state = (state ^ value) * odd
	return state ^ state>>29
}

// hashLoosely passes over letter case, accents and trailing spaces.
func hashLoosely(text []byte) uint64 {
	text = bytes.TrimRight(text, " ")
	hash, isASCII := hashCaseless(text)
	if !isASCII {
		hash, _ = hashCaseless([]byte(ligatures.Replace(strings.Map(baseLetter, norm.NFKD.String(string(text))))))
	}
	return hash
}

// hashCaseless takes eight bytes at a time, and sets in each the bit that tells small letters from capitals.
func hashCaseless(text []byte) (hash uint64, isASCII bool) {
	const caseBits, highBits = 0x2020202020202020, 0x8080808080808080
	var seen uint64
	hash = uint64(len(text))
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		hash, seen = mix(hash, word|caseBits), seen|word
	}
	var tail [8]byte
	copy(tail[:], text)
	word := binary.LittleEndian.Uint64(tail[:])
	return mix(hash, word|caseBits), (seen|word)&highBits == 0
}

var ligatures = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d")

func baseLetter(r rune) rune {
	switch {
	case unicode.In(r, unicode.Mn, unicode.Cf):
		return -1
	case r > 0xffff: // the older collations tie all of these
		return unicode.ReplacementChar
	case r >= 'ァ' && r <= 'ヶ':
		return r - 'ァ' + 'ぁ'
	}
	return unicode.ToLower(unicode.ToUpper(r))
}

package verify

import (
	"bytes"
	"encoding/hex"
	"slices"
)

// digest is the first half of a row's or a key's hash.
type digest [16]byte

func toDigest(value []byte) (d digest) {
	copy(d[:], value)
	return d
}

func (d digest) compare(other digest) int { return bytes.Compare(d[:], other[:]) }

func (d digest) literal() string { return "X'" + hex.EncodeToString(d[:]) + "'" }

// version is one content that rows with some key have, and how many have it.
type version struct {
	digest digest
	count  int64
}

// rowSet is what one server has under a key, in order of digest. As a rule that is one row or none; there are more
// in a table without a key, or if the target lacks the key.
type rowSet []version

func (r rowSet) add(d digest) rowSet {
	at, found := slices.BinarySearchFunc(r, d, func(v version, d digest) int { return v.digest.compare(d) })
	if !found {
		r = slices.Insert(r, at, version{digest: d})
	}
	r[at].count++
	return r
}

func (r rowSet) count(d digest) int64 {
	for _, v := range r {
		if v.digest == d {
			return v.count
		}
	}
	return 0
}

func (r rowSet) total() (rows int64) {
	for _, v := range r {
		rows += v.count
	}
	return rows
}

// without returns the rows for which other has no equal.
func (r rowSet) without(other rowSet) (rest rowSet) {
	for _, v := range r {
		if v.count -= other.count(v.digest); v.count > 0 {
			rest = append(rest, v)
		}
	}
	return rest
}

// sighting is what both servers have under one key.
type sighting [2]rowSet

// differences counts, by Kind, the rows that do not match.
func (s sighting) differences() (count [3]int64) {
	ours, theirs := s[source].without(s[target]).total(), s[target].without(s[source]).total()
	changed := min(ours, theirs)
	count[Missing], count[Changed], count[Extra] = ours-changed, changed, theirs-changed
	return count
}

// acceptable reports whether there is no finding.
func (s sighting) acceptable(allowExtra bool) bool {
	count := s.differences()
	return count[Missing]+count[Changed] == 0 && (allowExtra || count[Extra] == 0)
}

package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// mostBranches bounds what a server tries one by one for each row. With a branch for each
// of 20,000 sources that would take quadratic time, so beyond it the server searches instead.
const mostBranches = 32

// joinedKeys returns the expression for a row's keys as branches.values has them.
func (b *branches) joinedKeys() string {
	parts := make([]string, len(b.keys))
	for i, key := range b.keys {
		parts[i] = byBytes(key)
	}
	return "CONCAT(" + strings.Join(parts, ", X'00', ") + ")"
}

// membership returns the condition that a row is one of these. A server finds a value in a list by bisection.
func (b *branches) membership() string {
	return isOneOf(b.joinedKeys(), slices.Sorted(maps.Keys(b.values)))
}

// search returns an expression for a row's value, which is NULL if it has none. SQL has no map that every server
// knows, but INTERVAL bisects a list of numbers. So each row's keys are hashed, and the range from that hash to the
// next number holds its value.
func (b *branches) search() string {
	const hashDigits = 13 // in hex; a double holds that many exactly
	for salt := 0; ; salt++ {
		byHash := make(map[uint64]string, len(b.values))
		for keys, value := range b.values {
			sum := sha256.Sum256([]byte(strconv.Itoa(salt) + keys))
			byHash[binary.BigEndian.Uint64(sum[:])>>(64-4*hashDigits)] = value
		}
		if len(byHash) < len(b.values) { // once in ten million times, for 20,000 rows
			continue
		}
		var bounds, values strings.Builder
		for _, hash := range slices.Sorted(maps.Keys(byHash)) {
			fmt.Fprintf(&bounds, ",%d,%d", hash, hash+1)
			values.WriteString("," + sqltext.String(byHash[hash]) + ",NULL")
		}
		return fmt.Sprintf("ELT(INTERVAL(CONV(LEFT(SHA2(CONCAT('%d', %s), 256), %d), 16, 10) + 0%s)%s)",
			salt, b.joinedKeys(), hashDigits, &bounds, &values)
	}
}

// numbersBase is how many rows one UNION gives. A server needs some 20 KB for each of its parts.
const numbersBase = 16

// numbers returns a derived table whose copyColumn counts from 0 to at least count-1.
func numbers(count int) string {
	var sum, tables []string
	for weight := 1; weight == 1 || weight < count; weight *= numbersBase {
		digits := "(SELECT 0 AS digit"
		for digit := 1; digit < numbersBase && digit*weight < count; digit++ {
			digits += " UNION ALL SELECT " + strconv.Itoa(digit*weight)
		}
		name := "d" + strconv.Itoa(weight)
		sum, tables = append(sum, name+".digit"), append(tables, digits+") AS "+name)
	}
	return "(SELECT " + strings.Join(sum, " + ") + " AS " + copyColumn + " FROM " + strings.Join(tables, " JOIN ") + ")"
}

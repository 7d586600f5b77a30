package rowimage

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// appendPadded appends a number with at least so many digits.
func appendPadded(dst []byte, n uint64, digits int) []byte {
	var buffer [20]byte
	text := strconv.AppendUint(buffer[:0], n, 10)
	for range digits - len(text) {
		dst = append(dst, '0')
	}
	return append(dst, text...)
}

// A DECIMAL is stored in groups of nine digits, with a shorter one at each end.
const groupDigits = 9

var groupSizes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalSize(precision, scale int) int {
	size := func(digits int) int { return digits/groupDigits*4 + groupSizes[digits%groupDigits] }
	return size(precision-scale) + size(scale)
}

// appendDecimal prints a DECIMAL. Its first bit is set if it is positive, and all are inverted if it is not.
func appendDecimal(dst, stored []byte, precision, scale int) []byte {
	var buffer [40]byte
	rest := append(buffer[:0], stored...)
	if rest[0] ^= 0x80; stored[0]&0x80 == 0 {
		dst = append(dst, '-')
		for i := range rest {
			rest[i] = ^rest[i]
		}
	}
	group := func(digits int) {
		if digits > 0 {
			dst = appendPadded(dst, mysql.BFixedLengthInt(rest[:groupSizes[digits]]), digits)
			rest = rest[groupSizes[digits]:]
		}
	}
	start := len(dst)
	group((precision - scale) % groupDigits)
	for range (precision - scale) / groupDigits {
		group(groupDigits)
	}
	dst = append(dst[:start], bytes.TrimLeft(dst[start:], "0")...)
	if len(dst) == start {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range scale / groupDigits {
		group(groupDigits)
	}
	group(scale % groupDigits)
	return dst
}

// packed is a time as servers hold it in memory: its fields above 24 bits of microseconds, and a sign.
type packed int64

func (p packed) appendDate(dst []byte) []byte {
	date := uint64(p) >> 41
	return appendDate(dst, date>>5/13, date>>5%13, date&31)
}

func appendDate(dst []byte, year, month, day uint64) []byte {
	dst = append(appendPadded(dst, year, 4), '-')
	dst = append(appendPadded(dst, month, 2), '-')
	return appendPadded(dst, day, 2)
}

func (p packed) appendDateTime(dst []byte, decimals int) []byte {
	return (p & (1<<41 - 1)).appendTime(append(p.appendDate(dst), ' '), decimals)
}

func (p packed) appendTime(dst []byte, decimals int) []byte {
	if p < 0 {
		dst, p = append(dst, '-'), -p
	}
	clock := uint64(p) >> 24
	dst = append(appendPadded(dst, clock>>12, 2), ':')
	dst = append(appendPadded(dst, clock>>6&63, 2), ':')
	return appendFraction(appendPadded(dst, clock&63, 2), uint64(p)&(1<<24-1), decimals)
}

func appendFraction(dst []byte, microseconds uint64, decimals int) []byte {
	if decimals == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), microseconds, 6)
	return dst[:len(dst)-6+decimals]
}

// fractionUnits gives the microseconds in one step of a fraction of so many bytes.
var fractionUnits = [...]uint64{0, 10000, 100, 1}

// appendTemporal reads a date or a time. All but DATE are big-endian, and end with a byte for every two decimals.
func (d *Decoder) appendTemporal(dst []byte, c *column) []byte {
	if c.kind == mysql.MYSQL_TYPE_DATE {
		date := mysql.FixedLengthInt(d.take(3))
		return appendDate(dst, date>>9, date>>5&15, date&31)
	}
	width := (c.size + 1) / 2
	switch c.kind {
	case mysql.MYSQL_TYPE_DATETIME2:
		fields := mysql.BFixedLengthInt(d.take(5)) - 1<<39
		return packed(fields<<24|mysql.BFixedLengthInt(d.take(width))*fractionUnits[width]).appendDateTime(dst, c.size)
	case mysql.MYSQL_TYPE_TIME2:
		// The fields and the fraction are one signed number, stored with an offset.
		signed := int64(mysql.BFixedLengthInt(d.take(3+width))) - 1<<(23+8*width)
		size := uint64(max(signed, -signed))
		duration := packed(size>>(8*width)<<24 | size&(1<<(8*width)-1)*fractionUnits[width])
		if signed < 0 {
			duration = -duration
		}
		return duration.appendTime(dst, c.size)
	}
	seconds := binary.BigEndian.Uint32(d.take(4))
	fraction := mysql.BFixedLengthInt(d.take(width)) * fractionUnits[width]
	if seconds == 0 && fraction == 0 {
		return packed(0).appendDateTime(dst, c.size)
	}
	return appendFraction(time.Unix(int64(seconds), 0).UTC().AppendFormat(dst, time.DateTime), fraction, c.size)
}

func appendUUID(dst, stored []byte) []byte {
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", stored[:4], stored[4:6], stored[6:8], stored[8:10], stored[10:])
}

func appendInet4(dst, stored []byte) []byte {
	return fmt.Appendf(dst, "%d.%d.%d.%d", stored[0], stored[1], stored[2], stored[3])
}

// appendInet6 prints as MariaDB does, which unlike net/netip shortens even a single group of zeros.
func appendInet6(dst, stored []byte) []byte {
	var groups [8]uint16
	gap, gapSize := -1, 0
	for i, run := 0, 0; i < len(groups); i++ {
		groups[i] = binary.BigEndian.Uint16(stored[2*i:])
		if run++; groups[i] != 0 {
			run = 0
		}
		if run > gapSize {
			gap, gapSize = i+1-run, run
		}
	}
	switch {
	case gap == 0 && gapSize == 6:
		return appendInet4(append(dst, "::"...), stored[12:])
	case gap == 0 && gapSize == 5 && groups[5] == 0xffff:
		return appendInet4(append(dst, "::ffff:"...), stored[12:])
	}
	for i, group := range groups {
		switch {
		case i == gap:
			dst = append(dst, "::"...)
		case i > gap && i < gap+gapSize:
		case i == 0 || i == gap+gapSize:
			dst = strconv.AppendUint(dst, uint64(group), 16)
		default:
			dst = strconv.AppendUint(append(dst, ':'), uint64(group), 16)
		}
	}
	return dst
}

package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Bytes is a size, written as a number of bytes or with a unit: "64MiB". As in MySQL, M and MB mean MiB.
type Bytes int

var byteUnits = []string{"", "K", "M", "G", "T"}

// UnmarshalText reads a size.
func (b *Bytes) UnmarshalText(text []byte) error {
	size := strings.ToUpper(strings.TrimSpace(string(text)))
	unit := strings.TrimLeft(size, "0123456789")
	count, err := strconv.Atoi(strings.TrimSuffix(size, unit))
	unit = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(unit), "IB"), "B")
	for power, name := range byteUnits {
		if err == nil && unit == name && count <= math.MaxInt>>(10*power) {
			*b = Bytes(count << (10 * power))
			return nil
		}
	}
	return errors.New(`give a size such as 65536 or "64MiB"`)
}

// String returns the size in the largest unit that divides it.
func (b Bytes) String() string {
	for power := len(byteUnits) - 1; power > 0 && b != 0; power-- {
		if b%(1<<(10*power)) == 0 {
			return strconv.Itoa(int(b>>(10*power))) + byteUnits[power] + "iB"
		}
	}
	return strconv.Itoa(int(b))
}

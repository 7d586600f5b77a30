package transport

import (
	"math/bits"
	"sync"
)

const (
	// residentSize is what an idle connection keeps for each direction.
	residentSize = 1 << 10
	// mediumSize is the smallest borrowed buffer.
	mediumSize = 16 << 10
	// bulkSize is the next larger one, and the most that one system call moves.
	bulkSize = 256 << 10
	// poolClasses counts mediumSize and the doublings of bulkSize. Beyond them, pages go straight back to the system.
	poolClasses = 6
)

var pools [poolClasses]sync.Pool

// buffer is a small resident array that a larger, borrowed one stands in for while it is needed.
type buffer struct {
	bytes    []byte
	resident []byte
	loan     *[]byte
}

func newBuffer() buffer {
	resident := make([]byte, residentSize)
	return buffer{bytes: resident, resident: resident}
}

func (b *buffer) borrowed() bool { return b.loan != nil }

// grow moves keep to the start of an array of at least size bytes.
func (b *buffer) grow(size int, keep []byte) {
	loan := borrow(size)
	b.moveTo(*loan, keep)
	b.loan = loan
}

// shrink moves keep to the start of the resident array.
func (b *buffer) shrink(keep []byte) { b.moveTo(b.resident, keep) }

func (b *buffer) moveTo(bytes, keep []byte) {
	copy(bytes, keep)
	if b.loan != nil {
		giveBack(b.loan)
	}
	b.bytes, b.loan = bytes, nil
}

// nextSize is what the buffer grows to when it has been filled.
func (b *buffer) nextSize() int {
	if len(b.bytes) < mediumSize {
		return mediumSize
	}
	return bulkSize
}

func sizeClass(size int) int {
	if size <= mediumSize {
		return 0
	}
	return 1 + bits.Len(uint(size-1)/bulkSize)
}

func classSize(class int) int {
	if class == 0 {
		return mediumSize
	}
	return bulkSize << (class - 1)
}

func borrow(size int) *[]byte {
	class := sizeClass(size)
	if class >= poolClasses {
		return borrowHuge(size)
	}
	if loan, ok := pools[class].Get().(*[]byte); ok {
		return loan
	}
	return new(make([]byte, classSize(class)))
}

func giveBack(loan *[]byte) {
	if class := sizeClass(len(*loan)); class < poolClasses {
		pools[class].Put(loan)
		return
	}
	giveBackHuge(loan)
}

// allocateHuge leaves room for more frames, so that a payload is copied only a few times as it grows.
func allocateHuge(size int) *[]byte { return new(make([]byte, size+size/2)) }

package transport

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Algorithm is a way to compress the protocol.
type Algorithm string

// The algorithms.
const (
	Uncompressed Algorithm = ""
	Zlib         Algorithm = "zlib"
	Zstd         Algorithm = "zstd"
)

var errWrongSize = errors.New("its size is not what its header says")

// All connections share the coders, which take far more memory than a connection does.
// The options are constants, so making them cannot fail.
var (
	zlibWriters = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}
	zlibReaders sync.Pool
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(bulkSize), zstd.WithEncoderCRC(false))
		return encoder
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
		return decoder
	})
)

func (a Algorithm) appendPacked(dst, plain []byte) []byte {
	if a == Zstd {
		return zstdEncoder().EncodeAll(plain, dst)
	}
	out := bytes.NewBuffer(dst)
	writer := zlibWriters.Get().(*zlib.Writer)
	defer zlibWriters.Put(writer)
	writer.Reset(out)
	_, _ = writer.Write(plain) // a bytes.Buffer takes everything
	_ = writer.Close()
	return out.Bytes()
}

// unpack fills plain exactly, and never writes beyond its capacity.
func (a Algorithm) unpack(plain, packed []byte) error {
	if a == Zlib {
		return inflate(plain, packed)
	}
	unpacked, err := zstdDecoder().DecodeAll(packed, plain[:0])
	if err == nil && len(unpacked) != len(plain) {
		return errWrongSize
	}
	if err == nil && &unpacked[0] != &plain[0] { // the decoder may take more room than the result needs
		copy(plain, unpacked)
	}
	return err
}

type zlibReader interface {
	io.Reader
	zlib.Resetter
}

func inflate(plain, packed []byte) error {
	reader, err := openZlib(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	defer zlibReaders.Put(reader)
	if _, err := io.ReadFull(reader, plain); err != nil {
		return errors.Join(errWrongSize, err)
	}
	var extra [1]byte // reading on to the end also tests the checksum
	if n, err := reader.Read(extra[:]); n > 0 || !errors.Is(err, io.EOF) {
		return errors.Join(errWrongSize, err)
	}
	return nil
}

func openZlib(source io.Reader) (zlibReader, error) {
	if reader, ok := zlibReaders.Get().(zlibReader); ok {
		return reader, reader.Reset(source, nil)
	}
	reader, err := zlib.NewReader(source)
	if err != nil {
		return nil, err
	}
	return reader.(zlibReader), nil
}

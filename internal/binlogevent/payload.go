package binlogevent

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	payloadSize             = 1
	payloadCompression      = 2
	payloadUncompressedSize = 3

	compressionZstd = 0
	compressionNone = 255

	// maxWindow is what zstd uses at level 22, the highest that MySQL offers.
	maxWindow   = 128 << 20
	writeWindow = 1 << 20
)

// Repacker edits the events inside Transaction_payload events. It holds one
// inner event at a time, however large the transaction. The zero value is ready to use.
type Repacker struct {
	decoder *zstd.Decoder
	encoder *zstd.Encoder
}

// Repack calls edit with each event in the payload, and returns a payload of
// the events that edit returns. An event's bytes are reused for the next one.
func (r *Repacker) Repack(payload Event, edit func(inner Event) ([]Event, error)) (Event, error) {
	source, err := r.open(payload)
	if err != nil {
		return Event{}, err
	}
	var packed, buffer bytes.Buffer
	var unpackedSize uint64
	r.encoder.Reset(&packed)
	for {
		inner, err := readInner(source, &buffer)
		if err != nil {
			return Event{}, fmt.Errorf("%w: compressed transaction: %w", ErrMalformed, err)
		}
		if inner.IsZero() {
			break
		}
		edited, err := edit(inner)
		if err != nil {
			return Event{}, err
		}
		for _, e := range edited {
			unpackedSize += uint64(len(e.raw))
			if _, err := r.encoder.Write(e.raw); err != nil {
				return Event{}, err
			}
		}
	}
	if err := r.encoder.Close(); err != nil {
		return Event{}, err
	}
	fields := encodeFields([]field{
		numberField(payloadCompression, compressionZstd),
		numberField(payloadUncompressedSize, unpackedSize),
		numberField(payloadSize, uint64(packed.Len())),
	})
	return payload.with(TypeTransactionPayload, fields, packed.Bytes()), nil
}

// open returns a reader of the payload's events.
func (r *Repacker) open(payload Event) (io.Reader, error) {
	if err := r.prepare(); err != nil {
		return nil, err
	}
	c := cursor{rest: payload.body()}
	var compression, size uint64
	for _, f := range c.fields() {
		switch f.id {
		case payloadCompression:
			compression = f.number()
		case payloadSize:
			size = f.number()
		}
	}
	if c.short || size != uint64(len(c.rest)) {
		return nil, fmt.Errorf("%w: compressed transaction is not of the size that it declares", ErrMalformed)
	}
	switch compression {
	case compressionNone:
		return bytes.NewReader(c.rest), nil
	case compressionZstd:
		return r.decoder, r.decoder.Reset(bytes.NewReader(c.rest))
	}
	return nil, fmt.Errorf("%w: unknown transaction compression %d", ErrMalformed, compression)
}

// prepare makes the codecs. With a concurrency of one they start no goroutines, so they need no closing.
func (r *Repacker) prepare() (err error) {
	if r.encoder != nil {
		return nil
	}
	r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	r.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(writeWindow),
		zstd.WithEncoderLevel(zstd.SpeedFastest))
	return err
}

// readInner returns the next event, or the zero Event after the last. Inner events have no checksums.
func readInner(source io.Reader, buffer *bytes.Buffer) (Event, error) {
	buffer.Reset()
	if n, err := io.CopyN(buffer, source, headerSize); n == 0 && errors.Is(err, io.EOF) {
		return Event{}, nil
	} else if err != nil {
		return Event{}, err
	}
	// The buffer grows with the bytes that arrive, so a false size costs no memory.
	if _, err := io.CopyN(buffer, source, min(declaredSize(buffer.Bytes()), maxSize)-headerSize); err != nil {
		return Event{}, err
	}
	return Parse(buffer.Bytes(), false)
}

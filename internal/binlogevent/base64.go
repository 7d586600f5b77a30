package binlogevent

import (
	"bytes"
	"encoding/base64"
	"fmt"
)

// DecodeBase64 decodes the text of a BINLOG statement into a run of events.
// Each event is encoded by itself, so padding can appear anywhere.
func DecodeBase64(text []byte) ([]byte, error) {
	if bytes.ContainsAny(text, " \t\v\f") {
		text = bytes.Join(bytes.Fields(text), nil)
	}
	run := make([]byte, 0, base64.StdEncoding.DecodedLen(len(text)))
	for len(text) > 0 {
		end := len(text)
		if padding := bytes.IndexByte(text, '='); padding >= 0 {
			end -= len(bytes.TrimLeft(text[padding:], "=\r\n"))
		}
		var err error
		run, err = base64.StdEncoding.AppendDecode(run, text[:end])
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
		}
		text = text[end:]
	}
	return run, nil
}

// AppendBase64 adds the event to the text of a BINLOG statement.
func (e Event) AppendBase64(text []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(text, e.raw), '\n')
}

package column

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/jsonspan"
	"github.com/tableroute/tableroute/internal/sqltext"
)

var errLength = errors.New("the value is too long")

func text(c *Column, v jsonspan.Value, e Encoding) (string, error) {
	content := v.Text()
	if c.base == "char" {
		content = bytes.TrimRight(content, " ") // as the server gives it back
	}
	switch {
	case v.Kind() != jsonspan.String:
		return "", expected("a string", v)
	case e.kind == "bytes":
		return "", errors.New("the event's schema says that the value is bytes, not text")
	case !utf8.Valid(content):
		return "", errors.New("the value is not valid UTF-8; save the input as UTF-8")
	case (c.base == "char" || c.base == "varchar") && utf8.RuneCount(content) > c.size:
		// The server would cut trailing spaces in silence.
		return "", errLength
	}
	return sqltext.String(string(content)), nil
}

func blob(c *Column, v jsonspan.Value, e Encoding) (string, error) {
	content, err := decodeBytes(v, e)
	switch {
	case err != nil:
		return "", err
	case string(content) == unavailable:
		return "", ErrUnavailable
	case c.base == "binary" && len(content) < c.size:
		// The binary log leaves the padding out, and a comparison needs it.
		content = append(content, make([]byte, c.size-len(content))...)
	}
	return hexLiteral(content), nil
}

func decodeBytes(v jsonspan.Value, e Encoding) (content []byte, err error) {
	if v.Kind() != jsonspan.String {
		return nil, expected("a string", v)
	}
	mode := e.modes.Binary
	switch {
	case e.kind == "bytes" || mode == "base64" || e.kind == "" && (mode == "" || mode == "bytes"):
		return fromBase64(v)
	case mode == "hex":
		content, err = hex.AppendDecode(nil, v.Text())
	case mode == "base64-url-safe":
		content, err = base64.URLEncoding.AppendDecode(nil, v.Text())
	default:
		return nil, errors.New("the event's schema says only that the value is a string; give the connector's setting as --binary-mode")
	}
	if err != nil {
		return nil, fmt.Errorf("the value is not %s; check --binary-mode", mode)
	}
	return content, nil
}

func fromBase64(v jsonspan.Value) ([]byte, error) {
	if v.Kind() != jsonspan.String {
		return nil, expected("a base64 string", v)
	}
	content, err := base64.StdEncoding.AppendDecode(nil, v.Text())
	if err != nil {
		return nil, errors.New("the value is not base64")
	}
	return content, nil
}

func hexLiteral(content []byte) string { return "X'" + hex.EncodeToString(content) + "'" }

// geometry writes the server's storage form, which is what the connector took apart.
// ST_GeomFromWKB would swap the axes of a geographic reference system.
func geometry(_ *Column, v jsonspan.Value, _ Encoding) (string, error) {
	if v.Kind() != jsonspan.Object {
		return "", expected("an object with wkb and srid", v)
	}
	wkb, err := fromBase64(v.Get("wkb"))
	if err != nil {
		return "", fmt.Errorf("in wkb %w", err)
	}
	var srid int64
	if given := v.Get("srid"); !given.Empty() {
		if srid, err = wholeNumber(given); err != nil || srid < math.MinInt32 || srid > math.MaxUint32 {
			return "", errors.New("srid is not a 32-bit number")
		}
	}
	return hexLiteral(append(binary.LittleEndian.AppendUint32(nil, uint32(srid)), wkb...)), nil
}

func vector(_ *Column, v jsonspan.Value, _ Encoding) (string, error) {
	if v.Kind() != jsonspan.Array {
		return "", expected("an array of numbers", v)
	}
	var packed []byte
	for element := range v.Elements() {
		f, err := parseFloat(element, 32)
		if err != nil {
			return "", err
		}
		packed = binary.LittleEndian.AppendUint32(packed, math.Float32bits(float32(f)))
	}
	return hexLiteral(packed), nil
}

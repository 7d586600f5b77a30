package column

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/jsonspan"
)

var errLength = errors.New("the value is too long")

func text(c *Column, v jsonspan.Value, e Encoding) (Datum, error) {
	content := v.Text()
	if c.base == "char" {
		content = bytes.TrimRight(content, " ") // as the server gives it back
	}
	switch {
	case v.Kind() != jsonspan.String:
		return Datum{}, expected("a string", v)
	case e.kind == "bytes":
		return Datum{}, errors.New("the event's schema says that the value is bytes, not text")
	case !utf8.Valid(content):
		return Datum{}, errors.New("the value is not valid UTF-8; save the input as UTF-8")
	case (c.base == "char" || c.base == "varchar") && utf8.RuneCount(content) > c.size:
		// The server would cut trailing spaces in silence.
		return Datum{}, errLength
	}
	return Datum{Text, content}, nil
}

// enum undoes the backslash that connectors put before a comma in a label.
func enum(c *Column, v jsonspan.Value, e Encoding) (Datum, error) {
	d, err := text(c, v, e)
	switch {
	case err != nil:
	case len(d.Bytes) == 0 && !slices.Contains(c.labels, ""):
		d.Kind = InvalidEnum
	case bytes.Contains(d.Bytes, []byte(`\,`)) && !slices.Contains(c.labels, string(d.Bytes)):
		d.Bytes = bytes.ReplaceAll(d.Bytes, []byte(`\,`), []byte(","))
	}
	return d, err
}

var (
	quotedLabel   = regexp.MustCompile(`(?s)'((?:[^']|'')*)'`)
	unescapeLabel = strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

func parseLabels(declared string) (labels []string) {
	for _, match := range quotedLabel.FindAllStringSubmatch(declared, -1) {
		labels = append(labels, unescapeLabel.Replace(match[1]))
	}
	return labels
}

func blob(c *Column, v jsonspan.Value, e Encoding) (Datum, error) {
	content, err := decodeBytes(v, e)
	switch {
	case err != nil:
		return Datum{}, err
	case string(content) == unavailable:
		return Datum{}, ErrUnavailable
	case c.base == "binary" && len(content) < c.size:
		// The binary log leaves the padding out, and a comparison needs it.
		content = append(content, make([]byte, c.size-len(content))...)
	}
	return Datum{Bytes, content}, nil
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
		return nil, errors.New("the event's schema says only that the value is a string; " +
			"give the connector's setting as --binary-mode")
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

// geometry writes the server's storage form, which is what the connector took apart.
// ST_GeomFromWKB would swap the axes of a geographic reference system.
func geometry(_ *Column, v jsonspan.Value, _ Encoding) (Datum, error) {
	if v.Kind() != jsonspan.Object {
		return Datum{}, expected("an object with wkb and srid", v)
	}
	wkb, err := fromBase64(v.Get("wkb"))
	if err != nil {
		return Datum{}, fmt.Errorf("in wkb %w", err)
	}
	var srid int64
	if given := v.Get("srid"); !given.Empty() {
		srid, err = wholeNumber(given)
		if err != nil || srid < math.MinInt32 || srid > math.MaxUint32 {
			return Datum{}, errors.New("srid is not a 32-bit number")
		}
	}
	return Datum{Bytes, append(binary.LittleEndian.AppendUint32(nil, uint32(srid)), wkb...)}, nil
}

func vector(_ *Column, v jsonspan.Value, _ Encoding) (Datum, error) {
	if v.Kind() != jsonspan.Array {
		return Datum{}, expected("an array of numbers", v)
	}
	var packed []byte
	for element := range v.Elements() {
		f, err := parseFloat(element, 32)
		if err != nil {
			return Datum{}, err
		}
		packed = binary.LittleEndian.AppendUint32(packed, math.Float32bits(float32(f)))
	}
	return Datum{Bytes, packed}, nil
}

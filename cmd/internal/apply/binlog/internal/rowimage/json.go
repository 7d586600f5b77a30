package rowimage

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply/jsontext"
)

// The types in MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15

	// maxJSONDepth is the server's own limit.
	maxJSONDepth = 100
)

// node is a JSON value.
type node struct {
	scalar   []byte // as text; nil for an object or an array
	isObject bool
	keys     [][]byte
	members  []node
}

func parseJSON(stored []byte) (node, error) {
	if len(stored) == 0 {
		return node{scalar: []byte("null")}, nil // This is what a NOT NULL column gets outside strict mode.
	}
	return parseNode(stored[0], stored[1:], 0)
}

func parseNode(kind byte, data []byte, depth int) (node, error) {
	if kind > jsonLargeArray {
		text, err := printScalar(kind, data)
		return node{scalar: text}, err
	}
	if depth > maxJSONDepth {
		return node{}, errors.New("the JSON nests too deeply")
	}
	// A container has a count, a size, an offset and a length for each key, and a type and an offset for each value.
	n := node{isObject: kind <= jsonLargeObject}
	width := 2
	if kind == jsonLargeObject || kind == jsonLargeArray {
		width = 4
	}
	count, entries := int(mysql.FixedLengthInt(data[:width])), data[2*width:]
	for i := 0; n.isObject && i < count; i++ {
		key := data[mysql.FixedLengthInt(entries[:width]):][:binary.LittleEndian.Uint16(entries[width:])]
		n.keys, entries = append(n.keys, key), entries[width+2:]
	}
	for range count {
		kind, value := entries[0], entries[1:1+width]
		inline := kind >= jsonLiteral && (kind <= jsonUint16 || kind <= jsonUint32 && width == 4)
		if !inline {
			value = data[mysql.FixedLengthInt(value):]
		}
		member, err := parseNode(kind, value, depth+1)
		if err != nil {
			return node{}, err
		}
		n.members, entries = append(n.members, member), entries[1+width:]
	}
	return n, nil
}

func printScalar(kind byte, data []byte) ([]byte, error) {
	order := binary.LittleEndian
	switch kind {
	case jsonLiteral:
		return []byte([]string{"null", "true", "false"}[data[0]]), nil
	case jsonInt16:
		return strconv.AppendInt(nil, int64(int16(order.Uint16(data))), 10), nil
	case jsonInt32:
		return strconv.AppendInt(nil, int64(int32(order.Uint32(data))), 10), nil
	case jsonInt64:
		return strconv.AppendInt(nil, int64(order.Uint64(data)), 10), nil
	case jsonUint16:
		return strconv.AppendUint(nil, uint64(order.Uint16(data)), 10), nil
	case jsonUint32:
		return strconv.AppendUint(nil, uint64(order.Uint32(data)), 10), nil
	case jsonUint64:
		return strconv.AppendUint(nil, order.Uint64(data), 10), nil
	case jsonDouble:
		return jsontext.AppendDouble(nil, math.Float64frombits(order.Uint64(data))), nil
	case jsonString:
		return jsontext.AppendString(nil, counted(data)), nil
	case jsonOpaque:
		return printOpaque(data[0], counted(data[1:])), nil
	}
	return nil, fmt.Errorf("JSON type %d is unknown", kind)
}

func counted(data []byte) []byte {
	length, size := binary.Uvarint(data)
	return data[size:][:length]
}

// printOpaque prints a value of an SQL type, as SELECT does.
func printOpaque(kind byte, data []byte) []byte {
	moment := func() packed { return packed(binary.LittleEndian.Uint64(data)) }
	var text []byte
	switch kind {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return appendDecimal(nil, data[2:], int(data[0]), int(data[1]))
	case mysql.MYSQL_TYPE_DATE:
		text = moment().appendDate(nil)
	case mysql.MYSQL_TYPE_TIME:
		text = moment().appendTime(nil, 6)
	case mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		text = moment().appendDateTime(nil, 6)
	case mysql.MYSQL_TYPE_VAR_STRING:
		text = data
	default:
		const bytesPerLine = 57
		text = fmt.Appendf(nil, "base64:type%d:", kind)
		for len(data) > bytesPerLine {
			text, data = append(base64.StdEncoding.AppendEncode(text, data[:bytesPerLine]), '\n'), data[bytesPerLine:]
		}
		text = base64.StdEncoding.AppendEncode(text, data)
	}
	return jsontext.AppendString(nil, text)
}

func (n node) appendTo(dst []byte) []byte {
	if n.scalar != nil {
		return append(dst, n.scalar...)
	}
	brackets := "[]"
	if n.isObject {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, member := range n.members {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if n.isObject {
			dst = append(jsontext.AppendString(dst, n.keys[i]), ": "...)
		}
		dst = member.appendTo(dst)
	}
	return append(dst, brackets[1])
}

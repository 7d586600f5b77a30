package rowimage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/routing"
)

// MariaDB's types for COMPRESSED columns.
const (
	typeCompressedBlob    = 140
	typeCompressedVarchar = 141
)

// column joins what the table map says of a column with what only its definition does.
type column struct {
	sourcedef.Field
	name       string
	kind       byte
	size       int // in bytes: of the value, of its length, or of the longest value; for a time, its decimals
	scale      int
	unsigned   bool
	binary     bool
	compressed bool
	address    func(dst, stored []byte) []byte // prints one of MariaDB's UUID and INET types

	document []byte // the JSON in the current row's before image
}

// TableMap is a parsed table map.
type TableMap struct {
	*replication.TableMapEvent
	compressed []bool
}

// TableName returns the name in the body of a table map.
func TableName(body []byte) routing.Name {
	schema, table, _ := cutNames(body)
	return routing.Name{Schema: string(schema), Table: string(table)}
}

// cutNames passes over the id and the flags. Each name has a length before it and a zero after it.
func cutNames(body []byte) (schema, table, rest []byte) {
	schema = body[9:][:body[8]]
	rest = body[10+len(schema):]
	table = rest[1:][:rest[0]]
	return schema, table, rest[2+len(table):]
}

// ParseTableMap takes the format description of a file, and a table map in it without its checksum.
func ParseTableMap(format, event []byte) (TableMap, error) {
	parser := replication.NewBinlogParser()
	parsedFormat, err := parser.Parse(format)
	if err != nil {
		return TableMap{}, err
	}
	parsedFormat.Event.(*replication.FormatDescriptionEvent).ChecksumAlgorithm = replication.BINLOG_CHECKSUM_ALG_OFF

	// go-mysql does not know the compressed types, which are laid out as the plain ones are.
	event = slices.Clone(event)
	_, _, rest := cutNames(event[replication.EventHeaderSize:])
	count, _, size := mysql.LengthEncodedInt(rest)
	kinds := rest[size:][:count]
	compressed := make([]bool, count)
	for i, kind := range kinds {
		switch kind {
		case typeCompressedBlob:
			kinds[i], compressed[i] = mysql.MYSQL_TYPE_BLOB, true
		case typeCompressedVarchar:
			kinds[i], compressed[i] = mysql.MYSQL_TYPE_VARCHAR, true
		}
	}
	parsed, err := parser.Parse(event)
	if err != nil {
		return TableMap{}, err
	}
	return TableMap{parsed.Event.(*replication.TableMapEvent), compressed}, nil
}

// NewDecoder fails if the table map cannot be of a table with these fields, and up to hidden columns after them.
func NewDecoder(logged TableMap, fields []sourcedef.Field, hidden int) (*Decoder, error) {
	count := len(logged.ColumnType)
	if count < len(fields) || count > len(fields)+hidden {
		return nil, fmt.Errorf("the log has %d columns, and the definition %d", count, len(fields))
	}
	d := &Decoder{
		columns: make([]column, count), visible: len(fields),
		before: make([]apply.Value, count), after: make([]apply.Value, count),
	}
	for i := range d.columns {
		c := &d.columns[i]
		c.compressed = logged.compressed[i]
		c.setType(logged.ColumnType[i], int(logged.ColumnMeta[i]))
		if c.kind == mysql.MYSQL_TYPE_JSON {
			d.jsons++
		}
		if i >= len(fields) {
			continue
		}
		if err := c.define(fields[i]); err != nil {
			return nil, err
		}
		if names := logged.ColumnNameString(); i < len(names) && !strings.EqualFold(names[i], c.name) {
			return nil, fmt.Errorf("column %d is %s in the log, and %s in the definition", i+1, names[i], c.name)
		}
	}
	return d, nil
}

var integerSizes = map[byte]int{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_INT24: 3, mysql.MYSQL_TYPE_LONG: 4,
	mysql.MYSQL_TYPE_LONGLONG: 8,
}

func (c *column) setType(kind byte, meta int) {
	c.kind, c.size = kind, meta
	high, low := meta>>8, meta&0xff
	switch kind {
	case mysql.MYSQL_TYPE_STRING:
		// The real type is in the high byte, two of whose bits are borrowed for lengths over 255.
		c.kind, c.size = byte(high|0x30), low|(high&0x30^0x30)<<4
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		c.size, c.scale = high, low
	case mysql.MYSQL_TYPE_BIT:
		c.size = high + min(low, 1)
	default:
		if size, isInteger := integerSizes[kind]; isInteger {
			c.size = size
		}
	}
}

// typeNames lists what a definition may call each type of the log.
var typeNames = map[byte]string{
	mysql.MYSQL_TYPE_TINY: "tinyint", mysql.MYSQL_TYPE_SHORT: "smallint", mysql.MYSQL_TYPE_INT24: "mediumint",
	mysql.MYSQL_TYPE_LONG: "int", mysql.MYSQL_TYPE_LONGLONG: "bigint", mysql.MYSQL_TYPE_NEWDECIMAL: "decimal",
	mysql.MYSQL_TYPE_FLOAT: "float", mysql.MYSQL_TYPE_DOUBLE: "double", mysql.MYSQL_TYPE_BIT: "bit",
	mysql.MYSQL_TYPE_YEAR: "year", mysql.MYSQL_TYPE_DATE: "date", mysql.MYSQL_TYPE_TIME2: "time",
	mysql.MYSQL_TYPE_DATETIME2: "datetime", mysql.MYSQL_TYPE_TIMESTAMP2: "timestamp",
	mysql.MYSQL_TYPE_ENUM: "enum", mysql.MYSQL_TYPE_SET: "set", mysql.MYSQL_TYPE_JSON: "json longtext",
	mysql.MYSQL_TYPE_STRING:  "char binary uuid inet4 inet6",
	mysql.MYSQL_TYPE_VARCHAR: "varchar varbinary vector",
	mysql.MYSQL_TYPE_VECTOR:  "vector",
	mysql.MYSQL_TYPE_BLOB:    "tinyblob blob mediumblob longblob tinytext text mediumtext longtext",
	mysql.MYSQL_TYPE_GEOMETRY: "geometry point linestring polygon multipoint multilinestring multipolygon " +
		"geometrycollection geomcollection",
}

func (c *column) define(field sourcedef.Field) error {
	c.Field, c.name = field, field.Name
	c.unsigned, c.binary = strings.Contains(field.Type, "unsigned"), field.Collation == ""
	names, known := typeNames[c.kind]
	if !known {
		return fmt.Errorf("column %s has type %d in the log, which is obsolete or unknown; "+
			"ALTER TABLE … FORCE on the source renews old time columns", c.name, c.kind)
	}
	if !slices.Contains(strings.Fields(names), field.TypeName()) {
		return fmt.Errorf("column %s is %s in the definition, and type %d in the log", c.name, field.Type, c.kind)
	}
	if c.kind != mysql.MYSQL_TYPE_STRING {
		return nil
	}
	// MySQL has text in place of these types, and that is longer than what the log has.
	switch {
	case c.size == 16 && (field.Type == "uuid" || field.Type == "char(36)"):
		c.address = appendUUID
	case c.size == 16 && (field.Type == "inet6" || field.Type == "char(39)"):
		c.address = appendInet6
	case c.size == 4 && (field.Type == "inet4" || field.Type == "char(15)"):
		c.address = appendInet4
	}
	return nil
}

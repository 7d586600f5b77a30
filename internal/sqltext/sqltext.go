// Package sqltext writes names and values into SQL so that they stay text.
package sqltext

import (
	"encoding/hex"
	"strings"
)

// Identifier quotes a name with backticks, which every SQL mode accepts.
func Identifier(name string) string {
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// Qualified quotes a schema and a name in it.
func Qualified(schema, name string) string {
	return Identifier(schema) + "." + Identifier(name)
}

// Name is [Qualified] for a routing.Name, which lies above this package.
func Name[N ~struct{ Schema, Table string }](name N) string {
	n := struct{ Schema, Table string }(name)
	return Qualified(n.Schema, n.Table)
}

// String returns a UTF-8 literal that reads the same in every SQL mode and client charset.
func String(value string) string {
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
		return "_utf8mb4 X'" + hex.EncodeToString([]byte(value)) + "'"
	}
	return "_utf8mb4'" + value + "'"
}

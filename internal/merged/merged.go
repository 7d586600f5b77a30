// Package merged holds what is known of a table into which the rows of many source tables are merged.
package merged

import (
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Column holds each row's [Tag]. It is the last column of every unique key.
const Column = "_source"

// ColumnDefinition is Column as in CREATE TABLE.
const ColumnDefinition = "`" + Column + "` varchar(200) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL DEFAULT ''"

// Tag returns the value that marks the rows of a source table, such as shard_1.orders or eu/shard_1.orders.
// Where the target folds names, the caller does so first.
func Tag(origin string, source routing.Name) string {
	tag := unambiguous(source.Schema) + "." + unambiguous(source.Table)
	if origin == "" {
		return tag
	}
	return origin + "/" + tag
}

func unambiguous(name string) string {
	if strings.ContainsAny(name, "./`") {
		return sqltext.Identifier(name)
	}
	return name
}

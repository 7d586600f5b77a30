package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/spelling"
)

// Load reads a config file; with no path it returns the defaults. Errors start with the file and line.
// The rules are checked by [Config.Router].
func Load(path string) (*Config, error) {
	c := Default()
	if path == "" {
		return c, nil
	}
	var err error
	c.file, err = readDocument(path)
	if err != nil {
		return nil, err
	}
	root, err := c.file.parse(len(c.file.lines))
	if err != nil {
		return nil, err
	}
	if err := c.loadTable(reflect.ValueOf(c).Elem(), root, nil); err != nil {
		return nil, err
	}
	return c, nil
}

// Ignored returns the keys in the file that belong to TiCDC and mean nothing here.
func (c *Config) Ignored() []string {
	return slices.Compact(slices.Sorted(slices.Values(c.ignored)))
}

func (c *Config) loadTable(into reflect.Value, values table, at keyPath) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var err error
		if f, known := fieldByKey(into, key); known {
			err = c.loadField(f, values[key], at.with(key))
		} else {
			err = c.loadForeign(values[key], at.with(key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) loadField(f field, value any, at keyPath) error {
	switch {
	case isSection(f.Type):
		section, ok := value.(table)
		if !ok {
			return c.file.fault(at, "", fmt.Errorf("%s is a section; write [%[1]s] and its keys below it", at))
		}
		return c.loadTable(f.value, section, at)
	case isSectionList(f.Type):
		return c.loadTables(f.value, value, at)
	}
	if err := f.set(value); err != nil {
		return c.file.fault(at, "", fmt.Errorf("%s: %w", at, err))
	}
	if f.Tag.Get("path") != "" {
		f.value.SetString(c.file.resolve(f.value.String()))
	}
	return nil
}

func (c *Config) loadTables(into reflect.Value, value any, at keyPath) error {
	tables, ok := tablesOf(value)
	if !ok {
		return c.file.fault(at, "", fmt.Errorf("%s is a list of sections; start each with [[%[1]s]], "+
			"in double brackets", at))
	}
	into.Set(reflect.MakeSlice(into.Type(), len(tables), len(tables)))
	for i, t := range tables {
		if err := c.loadTable(into.Index(i), t, at.with(strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}

// tablesOf takes both [[key]] sections and an inline list of tables.
func tablesOf(value any) ([]table, bool) {
	if tables, ok := value.([]table); ok {
		return tables, true
	}
	return listOf[table](value)
}

func listOf[T any](value any) ([]T, bool) {
	items, ok := value.([]any)
	list := make([]T, len(items))
	for i := 0; ok && i < len(items); i++ {
		list[i], ok = items[i].(T)
	}
	return list, ok
}

// loadForeign deals with a key that is not one of ours.
func (c *Config) loadForeign(value any, at keyPath) error {
	key := at.String()
	reason, unsupported := unsupportedKeys[key]
	switch {
	case unsupported && !isEmpty(value):
		return c.file.fault(at, "", fmt.Errorf("%s is not supported: %s; remove it", key, reason))
	case unsupported || slices.Contains(ignoredKeys, key):
		c.ignored = append(c.ignored, key)
		return nil
	}
	return c.file.fault(at, at[len(at)-1], unknownKey(at))
}

func isEmpty(value any) bool {
	list, isList := value.([]any)
	return isList && len(list) == 0 || value == ""
}

// unknownKey suggests the nearest key of the same section or, for a key that is only misplaced, its own place.
func unknownKey(at keyPath) error {
	name := at[len(at)-1]
	for _, key := range Keys() {
		path := keyPath(strings.Split(key, "."))
		if path[len(path)-1] == name || strings.Join(path, "-") == name {
			return fmt.Errorf("unknown key %s; write %s", at, placeOf(path))
		}
	}
	var siblings []string
	for _, key := range slices.Concat(Keys(), ignoredKeys) {
		if below, ok := strings.CutPrefix(key, strings.TrimSuffix(at.String(), name)); ok {
			sibling, _, _ := strings.Cut(below, ".")
			siblings = append(siblings, sibling)
		}
	}
	return fmt.Errorf("unknown key %s; the nearest known key is %s", at,
		spelling.Nearest(strings.ToLower(name), siblings))
}

func placeOf(path keyPath) string {
	section, name := path[:len(path)-1], path[len(path)-1]
	if len(section) == 0 {
		return name + " at the top of the file, before the first section"
	}
	return name + " in the section " + section.String()
}

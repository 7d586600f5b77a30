package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// field is a member of a settings struct that has a key.
type field struct {
	reflect.StructField
	key   string
	value reflect.Value
}

func fieldsOf(section reflect.Value) iter.Seq[field] {
	return func(yield func(field) bool) {
		for member, value := range section.Fields() {
			if key := member.Tag.Get("toml"); key != "" && !yield(field{member, key, value}) {
				return
			}
		}
	}
}

func fieldByKey(section reflect.Value, key string) (field, bool) {
	for f := range fieldsOf(section) {
		if f.key == key {
			return f, true
		}
	}
	return field{}, false
}

// flatten returns the fields of a section and of all below it, under their dotted keys.
func flatten(section reflect.Value, prefix string) []field {
	var fields []field
	for f := range fieldsOf(section) {
		f.key = prefix + f.key
		switch {
		case isSection(f.Type):
			fields = append(fields, flatten(f.value, f.key+".")...)
		case isSectionList(f.Type):
			fields = append(fields, f)
			fields = append(fields, flatten(reflect.New(f.Type.Elem()).Elem(), f.key+".")...)
		default:
			fields = append(fields, f)
		}
	}
	return fields
}

func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func isSectionList(t reflect.Type) bool { return t.Kind() == reflect.Slice && isSection(t.Elem()) }

// Keys returns every dotted key that a config file can set.
func Keys() []string {
	var keys []string
	for _, f := range flatten(reflect.ValueOf(Default()).Elem(), "") {
		keys = append(keys, f.key)
	}
	return keys
}

// Setting is the part of a Config that a flag sets.
type Setting struct{ field field }

// Settings returns the settings behind a flag. Several commands may each have a key of their own for it.
func (c *Config) Settings(flag string) []Setting {
	var settings []Setting
	for _, f := range flatten(reflect.ValueOf(c).Elem(), "") {
		if cmp.Or(f.Tag.Get("flag"), strings.ReplaceAll(f.key, ".", "-")) == flag {
			settings = append(settings, Setting{f})
		}
	}
	return settings
}

// Setting returns the first setting behind a flag, if there is one.
func (c *Config) Setting(flag string) (Setting, bool) {
	if settings := c.Settings(flag); len(settings) > 0 {
		return settings[0], true
	}
	return Setting{}, false
}

// Key returns the setting's dotted key in a config file.
func (s Setting) Key() string { return s.field.key }

// Kind returns the kind of the setting's value.
func (s Setting) Kind() reflect.Kind { return s.field.Type.Kind() }

// String returns the value as a flag would give it, or nothing if it is the zero value.
func (s Setting) String() string {
	if s.field.value.IsZero() {
		return ""
	}
	return fmt.Sprint(s.field.value.Interface())
}

// Set changes the setting to a flag's text, or to the texts of a repeated flag.
func (s Setting) Set(texts ...string) error {
	if len(texts) == 1 {
		return s.field.set(texts[0])
	}
	return s.field.set(texts)
}

// set stores a value from TOML or a flag. Its errors leave the value out, as it may hold a password.
func (f field) set(value any) error {
	if list, ok := f.value.Addr().Interface().(*[]string); ok {
		return setList(list, value)
	}
	switch value.(type) {
	case string, bool, int64, float64:
		return f.setText(fmt.Sprint(value))
	}
	return errors.New("give a single value, not a list or a section")
}

func setList(list *[]string, value any) error {
	switch value := value.(type) {
	case string:
		*list = []string{value}
	case []string:
		*list = value
	default:
		var ok bool
		*list, ok = listOf[string](value)
		if !ok {
			return errors.New(`give a list of strings, such as ["a", "b"]`)
		}
	}
	return nil
}

func (f field) setText(text string) (err error) {
	switch into := f.value.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return into.UnmarshalText([]byte(text))
	case *time.Duration:
		*into, err = time.ParseDuration(text)
		if err != nil || *into < 0 {
			return errors.New(`give a duration with its unit, such as "30s"`)
		}
	case *bool:
		*into, err = strconv.ParseBool(text)
		if err != nil {
			return errors.New("give true or false")
		}
	case *int:
		*into, err = strconv.Atoi(text)
		if err != nil || *into < 0 {
			return errors.New("give a whole number, 0 or more")
		}
	case *string:
		if choices := strings.Fields(f.Tag.Get("oneof")); len(choices) > 0 && !slices.Contains(choices, text) {
			return fmt.Errorf("give one of: %s", strings.Join(choices, ", "))
		}
		*into = text
	default:
		return fmt.Errorf("a setting cannot have the type %s", f.Type)
	}
	return nil
}

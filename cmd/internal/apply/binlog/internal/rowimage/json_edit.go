package rowimage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply"
)

type edit struct {
	op    apply.JSONOp
	path  string
	value node
}

// editedJSON reads a partial update. With the old document at hand it gives the new one, which can be compacted
// and kept in a history. Otherwise the target must make the edits.
func (d *Decoder) editedJSON(c *column) (apply.Value, error) {
	edits, err := parseEdits(d.prefixed(c.size))
	if err != nil {
		return apply.Value{}, err
	}
	if c.document == nil {
		patch := make([]apply.JSONEdit, len(edits))
		for i, e := range edits {
			patch[i] = apply.JSONEdit{Op: e.op, Path: e.path}
			if e.op != apply.JSONRemove {
				patch[i].Value = c.JSON(e.value.appendTo(nil))
			}
		}
		return apply.JSONPatch(patch), nil
	}
	document, err := parseJSON(c.document)
	if err != nil {
		return apply.Value{}, err
	}
	for _, e := range edits {
		if err := document.edit(e, strings.TrimPrefix(e.path, "$")); err != nil {
			return apply.Value{}, err
		}
	}
	return c.JSON(d.keep(document.appendTo(d.text))), nil
}

func parseEdits(stored []byte) (edits []edit, err error) {
	in := Decoder{rest: stored}
	for len(in.rest) > 0 {
		e := edit{op: apply.JSONOp(in.take(1)[0])}
		e.path = string(in.take(in.count()))
		switch e.op {
		case apply.JSONRemove:
		case apply.JSONReplace, apply.JSONInsert:
			if e.value, err = parseJSON(in.take(in.count())); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("JSON operation %d is unknown", e.op)
		}
		edits = append(edits, e)
	}
	return edits, nil
}

var errPath = errors.New("a partial JSON update names a place that the document lacks")

// edit makes a change at a path below n.
func (n *node) edit(e edit, path string) error {
	if path == "" {
		*n = e.value
		return nil
	}
	at, key, found, rest, err := n.find(path)
	switch {
	case err != nil:
		return err
	case rest == "" && e.op == apply.JSONInsert && !n.isObject:
		n.members = slices.Insert(n.members, min(max(at, 0), len(n.members)), e.value)
	case rest == "" && e.op == apply.JSONInsert && !found:
		n.keys, n.members = slices.Insert(n.keys, at, key), slices.Insert(n.members, at, e.value)
	case !found:
		return errPath
	case rest == "" && e.op == apply.JSONRemove:
		n.members = slices.Delete(n.members, at, at+1)
		if n.isObject {
			n.keys = slices.Delete(n.keys, at, at+1)
		}
	default:
		return n.members[at].edit(e, rest)
	}
	return nil
}

// find reads a path's first step, and returns where that member is or would be.
func (n *node) find(path string) (at int, key []byte, found bool, rest string, err error) {
	if n.scalar != nil || n.isObject != (path[0] == '.') {
		return 0, nil, false, "", errPath
	}
	if n.isObject {
		key, rest, err = cutKey(path[1:])
		// Keys are kept by length, and then by their bytes.
		at, found = slices.BinarySearchFunc(n.keys, key, func(a, b []byte) int {
			return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b))
		})
		return at, key, found, rest, err
	}
	index, rest, _ := strings.Cut(path[1:], "]")
	if back, fromEnd := strings.CutPrefix(index, "last"); fromEnd {
		at, err = strconv.Atoi(cmp.Or(back, "0"))
		at += len(n.members) - 1
	} else {
		at, err = strconv.Atoi(index)
	}
	return at, nil, 0 <= at && at < len(n.members), rest, err
}

func cutKey(path string) (key []byte, rest string, err error) {
	if path[0] != '"' {
		end := strings.IndexAny(path+".", ".[")
		return []byte(path[:end]), path[end:], nil
	}
	var text string
	decoder := json.NewDecoder(strings.NewReader(path))
	err = decoder.Decode(&text)
	return []byte(text), path[decoder.InputOffset():], err
}

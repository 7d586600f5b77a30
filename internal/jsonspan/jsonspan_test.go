package jsonspan

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

var seeds = []string{
	`{"a":[1,-0.5e+7,true,false,null,{}],"b\u00e9":"x\n\"\\\/\ud83d\ude00","c":18446744073709551616}`,
	` [ "a" , 1 , "b" , [ 2 , 3 ] , 4 ] `, `[1,2,"a"]`, `[1]`, `[]`, `"\ud800"`, `"\ud800\u0041"`,
	`{"a":01}`, `{"a":1,}`, `[1 2]`, `{"a" 1}`, `"\x"`, `"\u12g4"`, "\"a\nb\"", `1.`, `-`, `1e`, `nul`, `{"a":`, ``,
}

func parseWhole(source io.Reader) (*Window, Value, error) {
	w := NewWindow(source)
	v, err := w.Parse(w.SkipSpace(0))
	if err != nil {
		return nil, v, err
	}
	_, end := v.Span()
	if _, more := w.At(w.SkipSpace(end)); more {
		return nil, v, errors.New("trailing input")
	}
	return w, v, nil
}

// edited builds what encoding/json should see once strings have a suffix and arrays have lost their numbers.
func edited(tree any, suffix string) any {
	switch tree := tree.(type) {
	case string:
		return tree + suffix
	case map[string]any:
		for name, member := range tree {
			tree[name] = edited(member, suffix)
		}
	case []any:
		kept := []any{}
		for _, element := range tree {
			if _, number := element.(json.Number); !number {
				kept = append(kept, edited(element, suffix))
			}
		}
		return kept
	}
	return tree
}

func editAll(e *Edits, v Value, suffix string) (sound bool) {
	sound = utf8.Valid(v.Text())
	e.SetText(v, string(v.Text())+suffix)
	e.Retain(v, func(element Value) bool { return element.Kind() != Number })
	for _, member := range v.Members() {
		sound = editAll(e, member, suffix) && sound
	}
	for element := range v.Elements() {
		sound = editAll(e, element, suffix) && sound
	}
	return sound
}

func decode(t *testing.T, input []byte) (tree any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		t.Fatalf("%q: %v", input, err)
	}
	return tree
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed), "\x01\"\\é")
	}
	f.Fuzz(func(t *testing.T, input []byte, suffix string) {
		w, v, err := parseWhole(iotest.OneByteReader(bytes.NewReader(input)))
		if err != nil && strings.Contains(err.Error(), "limit of") {
			return
		}
		if valid := json.Valid(input); valid != (err == nil) {
			t.Fatalf("encoding/json says valid=%v, got %v", valid, err)
		}
		var edits Edits
		if err != nil || !utf8.ValidString(suffix) || !editAll(&edits, v, suffix) {
			return
		}
		output := edits.Apply(nil, w.Bytes(len(input)))
		if got, want := decode(t, output), edited(decode(t, input), suffix); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %v", output, want)
		}
	})
}

func TestEditsKeepOtherBytes(t *testing.T) {
	const input = "{ \"b\" :\t1.50e0, \"same\":\"\\u0061\",\r\n\"n\\u0061me\": \"old\" , \"z\":\"\xff\"}"
	w, v, err := parseWhole(strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	var edits Edits
	edits.SetText(v.Get("name"), "new")
	edits.SetText(v.Get("same"), "a")
	edits.SetText(v.Get("absent"), "x")
	if got, want := string(edits.Apply(nil, w.Bytes(len(input)))), strings.Replace(input, "old", "new", 1); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrors(t *testing.T) {
	for input, want := range map[string]string{
		`{"after":{"id":1,"name":tru}}`:             "field after.name: not valid JSON: expected a value",
		`{"after":{"id":1`:                          "field after: the input ends in the middle of a JSON value",
		strings.Repeat("[", MaxDepth+1):             "the event is nested deeper than the limit of 100 levels",
		`"` + strings.Repeat("x", MaxBytes):         "the event is larger than the limit of 64 MiB",
		"[" + strings.Repeat("0,", MaxValues) + "0": "the event holds more than the limit of 4194304 values",
	} {
		if _, _, err := parseWhole(strings.NewReader(input)); err == nil || err.Error() != want {
			t.Errorf("%.40s: got %v, want %s", input, err, want)
		}
	}
}

func TestReadFailureIsNotASyntaxError(t *testing.T) {
	failure := errors.New("disk failure")
	if _, _, err := parseWhole(io.MultiReader(strings.NewReader(`{"a":`), iotest.ErrReader(failure))); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

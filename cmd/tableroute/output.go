package main

import (
	"encoding/json"
	"io"
)

// newJSONEncoder writes JSON that people can read too.
func newJSONEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder
}

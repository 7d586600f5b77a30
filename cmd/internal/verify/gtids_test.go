package verify

import "testing"

func TestWhenATargetHasTheSourcesTransactions(t *testing.T) {
	for _, c := range []struct {
		target, source             string
		related, whole, sinceStart bool
	}{
		{"a:1-9", "a:1-9", true, true, true},
		{"a:1-9,\nb:4", "a:1-7", true, true, true},
		{"a:1-8", "a:1-9", true, false, false},
		{"a:1-4:6-9", "a:1-9", true, false, false},
		{"a:5-9", "a:1-2:4-9", true, false, true},
		{"a:1-9", "a:1-9,\nb:1", true, false, true},
		{"a:1-9:tag:1", "a:1-9:tag:1-2", true, false, false},
		{"a:1-9:tag:1-2", "a:1-9:tag:2", true, true, true},
		{"b:1-9", "a:1", false, false, true},
		{"", "", false, true, true},
		{"0-1-9,1-2-5", "0-1-9", true, true, true},
		{"0-1-8", "0-1-9", true, false, false},
		{"0-1-8", "0-2-9", false, false, false},
	} {
		target, source := parseGTIDs(c.target), parseGTIDs(c.source)
		got := [3]bool{target.related(source), target.covers(source, false), target.covers(source, true)}
		if want := [3]bool{c.related, c.whole, c.sinceStart}; got != want {
			t.Errorf("%q against %q: related, whole and since the start are %v, want %v", c.target, c.source, got, want)
		}
	}
}

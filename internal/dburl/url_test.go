package dburl

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("from file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DBURL_TEST", "from env")
	for text, want := range map[string]string{
		"db:3307":                              "tcp|db:3307|||",
		"db":                                   "tcp|db:3306|||",
		":3307":                                "tcp|127.0.0.1:3307|||",
		"/run/mysql.sock":                      "unix|/run/mysql.sock|||",
		"mysql://u@[::1]/state":                "tcp|[::1]:3306|u||state",
		"mysql://u:p#a/s?s@:%@db:1/":           "tcp|db:1|u|p#a/s?s@:%|",
		"mysql://u%40t:a%20b+c@db":             "tcp|db:3306|u@t|a b+c|",
		"mysql://u@?socket=/s":                 "unix|/s|u||",
		"mysql://u@db?password-env=DBURL_TEST": "tcp|db:3306|u|from env|",
		"mysql://u@db?password-file=" + file:   "tcp|db:3306|u|from file|",
	} {
		u, err := Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		password, err := u.Password()
		if got := strings.Join([]string{u.Network(), u.Address, u.User, password, u.Database}, "|"); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestPasswordIsNeverShown(t *testing.T) {
	for text, want := range map[string]string{
		"u:secret@db":                           "write host:port or mysql://",
		"postgres://u:secret@db":                "write host:port or mysql://",
		"mysql://u:secret":                      "cannot be read",
		"mysql://u:secret@db:70000":             "from 1 to 65535",
		"mysql://u:secret@":                     "the host is missing",
		"3306":                                  "a number is not a host",
		"mysql://u@db?secret":                   "an option is unknown",
		"mysql://u:secret@db?tls=yes":           "tls must be",
		"mysql://u@db?tls=required&tls-ca=file": "tls-ca has no effect",
		"mysql://u:secret@db?timeout=5":         "such as 5s",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	u, _ := Parse("mysql://u:secret@db")
	if got := fmt.Sprintf("%v %+v %#v", u, &u, u); got != strings.TrimSpace(strings.Repeat("mysql://u@db:3306 ", 3)) {
		t.Errorf("printed as %s", got)
	}
}

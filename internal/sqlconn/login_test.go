package sqlconn

import (
	"net"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/internal/dburl"
)

func TestOpenOnTheWrongPort(t *testing.T) {
	for greeting, want := range map[string]string{
		"":                     "no MySQL server answered within 1s",
		"\x01\x00\x00\x00\x0b": "does not speak the classic MySQL protocol",
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Write([]byte(greeting))
				_, _ = conn.Read(make([]byte, 1))
				conn.Close()
			}
		}()
		timeout := map[bool]string{true: "1s", false: "1m"}[greeting == ""]
		u, _ := dburl.Parse("mysql://u@" + listener.Addr().String() + "?timeout=" + timeout)
		if _, err := Open(t.Context(), u, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		listener.Close()
	}
}

package certificate

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheCertificateIsKeptAndABrokenOneReplaced(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	load := func() []byte {
		certificate, err := SelfSigned(dir)
		if err != nil {
			t.Fatal(err)
		}
		return certificate.Certificate[0]
	}
	first := load()
	if !bytes.Equal(load(), first) {
		t.Error("the certificate was not kept")
	}
	if err := os.Truncate(filepath.Join(dir, keyName), 10); err != nil {
		t.Fatal(err)
	}
	if bytes.Equal(load(), first) {
		t.Error("a certificate without its key was kept")
	}
}

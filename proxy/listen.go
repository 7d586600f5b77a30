package proxy

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

func listen(address string) (net.Listener, error) {
	if !strings.Contains(address, "/") {
		return net.Listen("tcp", address)
	}
	if isAbandonedSocket(address) {
		_ = os.Remove(address) // if this fails, so does listening
	}
	return net.Listen("unix", address)
}

// isAbandonedSocket recognises what a killed process leaves behind. No other kind of file is ever removed.
func isAbandonedSocket(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

func beyondLoopback(listener net.Listener) bool {
	address, ok := listener.Addr().(*net.TCPAddr)
	return ok && !address.IP.IsLoopback()
}

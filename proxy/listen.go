package proxy

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func listen(address string) (net.Listener, error) {
	if !strings.Contains(address, "/") {
		var config net.ListenConfig
		config.SetMultipathTCP(false) // it makes each accept dearer, and no MySQL client uses it
		return config.Listen(context.Background(), "tcp", address)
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

// resolveTimeout bounds the look-up of a target's host name. One that fails is left for the first client to report.
const resolveTimeout = 2 * time.Second

// reaches reports whether a connection to address would arrive at own.
func reaches(address string, own net.Addr) bool {
	listening, isTCP := own.(*net.TCPAddr)
	if !isTCP {
		theirs, theirErr := os.Stat(address)
		ours, ourErr := os.Stat(own.String())
		return theirErr == nil && ourErr == nil && os.SameFile(theirs, ours)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || port != strconv.Itoa(listening.Port) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", host)
	return slices.ContainsFunc(ips, func(ip net.IP) bool {
		return ip.Equal(listening.IP) || listening.IP.IsUnspecified() && isLocal(ip)
	})
}

func isLocal(ip net.IP) bool {
	own, _ := net.InterfaceAddrs()
	return ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

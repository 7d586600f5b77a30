package main

import (
	"fmt"
	"net"
	"net/http"
	"time"
)

// serveAdmin serves an applier's pages on the admin port, if the config has one, until stop is called.
func (in invocation) serveAdmin(pages http.Handler) (stop func(), err error) {
	if in.config.Admin == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(in.Context.Context, "tcp", in.config.Admin)
	if err != nil {
		return nil, fmt.Errorf("cannot open the admin port: %w; give another with --admin", err)
	}
	server := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends only when it is closed.
	return func() { _ = server.Close() }, nil
}

package dburl

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
)

// TLS returns how to encrypt a connection to a server that offers it, or nil for not at all,
// and whether a server that does not offer it must be refused.
func (u URL) TLS() (config *tls.Config, required bool, err error) {
	mode := u.tls.effectiveMode()
	config, err = u.tlsConfig(true)
	return config, mode == tlsRequired || mode == tlsVerify, err
}

// Timeout bounds connecting and logging in.
func (u URL) Timeout() time.Duration { return cmp.Or(u.timeout, defaultTimeout) }

// DialThrough is Dial over a connection that open makes, and that is private as it is, so it gets no TLS.
func (u URL) DialThrough(ctx context.Context, open func(context.Context) (net.Conn, error), options ...client.Option) (*client.Conn, error) {
	u.tls = tlsOptions{mode: tlsDisabled}
	return u.dialWith(ctx, open, options)
}

package dburl

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// Dial connects and logs in, within the URL's timeout. The connection outlives ctx.
// A server's refusal can be had from the error with [errors.As], as a *mysql.MyError.
func (u URL) Dial(ctx context.Context, options ...client.Option) (*client.Conn, error) {
	open := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, u.Network(), u.Address)
	}
	return u.dialWith(ctx, open, options)
}

func (u URL) dialWith(ctx context.Context, open func(context.Context) (net.Conn, error), options []client.Option) (*client.Conn, error) {
	if u.User == "" {
		return nil, fmt.Errorf("cannot log in to %s without a user; write mysql://user:password@%[1]s", u.Address)
	}
	timeout := u.Timeout()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no MySQL server answered within %s; check the host and port", timeout))
	defer cancel()
	conn, err := u.dial(ctx, open, options)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", u, cmp.Or(context.Cause(ctx), err))
	}
	return conn, nil
}

func (u URL) dial(ctx context.Context, open func(context.Context) (net.Conn, error), options []client.Option) (*client.Conn, error) {
	conn, err := open(ctx)
	if err != nil {
		return nil, err
	}
	// The client library's own timeout ends when the socket is open.
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	loggedIn, err := u.login(ctx, &peekingConn{conn, bufio.NewReader(conn)}, options)
	if !stop() || err != nil {
		_ = conn.Close()
		return nil, cmp.Or(err, ctx.Err())
	}
	return loggedIn, nil
}

func (u URL) login(ctx context.Context, conn *peekingConn, options []client.Option) (*client.Conn, error) {
	password, err := u.Password()
	if err != nil {
		return nil, err
	}
	offersTLS, err := conn.greetingOffersTLS()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := u.tlsConfig(offersTLS)
	if err != nil {
		return nil, err
	}
	options = append([]client.Option{func(c *client.Conn) error {
		c.SetTLSConfig(tlsConfig)
		return c.SetCollation("utf8mb4_general_ci") // The default is unknown to MariaDB, which then speaks latin1.
	}}, options...)
	opened := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	loggedIn, err := client.ConnectWithDialer(ctx, u.Network(), u.Address, u.User, password, u.Database, opened, options...)
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return nil, refusal
	}
	return loggedIn, err
}

// peekingConn lets us see the greeting before the client library, which must be told about TLS beforehand.
type peekingConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *peekingConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *peekingConn) greetingOffersTLS() (bool, error) {
	const (
		headerSize         = 4
		beforeCapabilities = 4 + 8 + 1 // connection id, start of the scramble, filler
	)
	header, err := c.reader.Peek(headerSize)
	if err != nil {
		return false, fmt.Errorf("the server sent no greeting: %w", err)
	}
	packet, err := c.reader.Peek(headerSize + int(mysql.FixedLengthInt(header[:3])))
	if err != nil || len(packet) == headerSize {
		return false, errors.New("what answers there is not a MySQL server; check the port")
	}
	payload := packet[headerSize:]
	if payload[0] == mysql.ERR_HEADER && len(payload) > 3 {
		return false, mysql.NewError(binary.LittleEndian.Uint16(payload[1:]), string(payload[3:]))
	}
	_, afterVersion, _ := bytes.Cut(payload, []byte{0})
	if payload[0] != mysql.ClassicProtocolVersion || len(afterVersion) < beforeCapabilities+2 {
		return false, errors.New("what answers there does not speak the classic MySQL protocol; check the port")
	}
	return uint32(binary.LittleEndian.Uint16(afterVersion[beforeCapabilities:]))&mysql.CLIENT_SSL != 0, nil
}

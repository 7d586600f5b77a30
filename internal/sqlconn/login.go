package sqlconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/wire"
)

const (
	baseCapabilities = mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_LONG_PASSWORD |
		mysql.CLIENT_LONG_FLAG | mysql.CLIENT_TRANSACTIONS | mysql.CLIENT_MULTI_RESULTS |
		mysql.CLIENT_PLUGIN_AUTH | mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA
	// DefaultCollation is utf8mb4_general_ci, which every server knows. Given one that it does not know, MariaDB
	// speaks latin1.
	DefaultCollation = 45
	maxLoginPacket   = 1 << 16
)

var errNotMySQL = errors.New("what answers there does not speak the classic MySQL protocol; check the port")

// Handshake says how to log in. With the zero value, results end in EOF packets and queries have no attributes.
type Handshake struct {
	// Capabilities are CLIENT_* flags to ask for as well, if the server has them.
	Capabilities uint32
	// Collation is the number of the connection's collation. Zero means utf8mb4_general_ci.
	Collation uint8
	// Open, if set, makes the connection. It is private as it is, so it gets no TLS.
	Open func(context.Context) (net.Conn, error)
}

// Login connects and logs in, within the URL's timeout, for a caller that speaks the protocol itself.
// The connection outlives ctx.
func Login(ctx context.Context, url dburl.URL, handshake Handshake) (net.Conn, wire.Greeting, error) {
	if url.User == "" {
		err := fmt.Errorf("cannot log in to %s without a user; write mysql://user:password@%[1]s", url.Address)
		return nil, wire.Greeting{}, err
	}
	silence := fmt.Errorf("no MySQL server answered within %s; check the host and port", url.Timeout())
	ctx, cancel := context.WithTimeoutCause(ctx, url.Timeout(), silence)
	defer cancel()
	l := &login{url: url, handshake: handshake}
	if err := l.run(ctx); err != nil {
		err = fmt.Errorf("cannot connect to %s: %w", url, cmp.Or(context.Cause(ctx), err))
		return nil, wire.Greeting{}, &loginError{err}
	}
	return l.conn, l.greeting, nil
}

// login is one exchange, from the greeting to the server's OK. It reads unbuffered, so that nothing is left behind.
type login struct {
	url       dburl.URL
	handshake Handshake

	conn      net.Conn
	sequence  byte
	greeting  wire.Greeting
	password  string
	encrypted bool
}

func (l *login) run(ctx context.Context) (err error) {
	l.password, err = l.url.Password()
	if err != nil {
		return err
	}
	if l.handshake.Open != nil {
		l.conn, err = l.handshake.Open(ctx)
	} else {
		l.conn, err = new(net.Dialer).DialContext(ctx, l.url.Network(), l.url.Address)
	}
	if err != nil {
		return err
	}
	socket := l.conn
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err = l.greet()
	if !stop() || err != nil {
		_ = socket.Close()
		return cmp.Or(err, ctx.Err())
	}
	return nil
}

func (l *login) greet() error {
	payload, err := l.read()
	if errors.Is(err, io.EOF) {
		return errors.New("the server hung up without a greeting")
	}
	if err != nil {
		return err
	}
	l.greeting, err = wire.ParseGreeting(payload)
	if err != nil {
		return errNotMySQL
	}

	wanted := baseCapabilities | l.handshake.Capabilities
	if l.url.Database != "" {
		wanted |= mysql.CLIENT_CONNECT_WITH_DB
	}
	answer := wire.Login{
		// MariaDB leaves out the first flag to say that it has extensions. Setting it declines them.
		Capabilities: wire.Capabilities(wanted) & (l.greeting.Capabilities | wire.Capabilities(mysql.CLIENT_LONG_PASSWORD)),
		MaxPacket:    1 << 30,
		Collation:    uint16(cmp.Or(l.handshake.Collation, DefaultCollation)),
		User:         []byte(l.url.User),
		Schema:       []byte(l.url.Database),
	}
	if err := l.startTLS(&answer); err != nil {
		return err
	}

	// Any other plugin is left for the server to ask for.
	plugin := mysql.AUTH_NATIVE_PASSWORD
	if l.greeting.Plugin == mysql.AUTH_CACHING_SHA2_PASSWORD {
		plugin = l.greeting.Plugin
	}
	challenge := challenge{plugin, l.greeting.AuthData}
	answer.Plugin = []byte(plugin)
	answer.AuthResponse, err = l.respond(challenge)
	if err != nil {
		return err
	}
	if err := l.write(answer.Append(nil)); err != nil {
		return err
	}
	return l.authenticate(challenge)
}

func (l *login) startTLS(answer *wire.Login) error {
	if l.handshake.Open != nil {
		return nil
	}
	config, required, err := l.url.TLS()
	switch offered := l.greeting.Capabilities.Has(mysql.CLIENT_SSL); {
	case err != nil:
		return err
	case required && !offered:
		return errors.New("the server does not support TLS, which the URL requires; turn it on there, " +
			"or set tls=preferred")
	case config == nil || !offered:
		return nil
	}
	answer.Capabilities |= wire.Capabilities(mysql.CLIENT_SSL)
	if err := l.write(answer.AppendTLSRequest(nil)); err != nil {
		return err
	}
	secure := tls.Client(l.conn, config)
	l.conn, l.encrypted = secure, true
	return secure.Handshake()
}

// read returns the next packet. An ERR packet becomes an error.
func (l *login) read() ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(l.conn, header[:]); err != nil {
		return nil, err
	}
	size := mysql.FixedLengthInt(header[:3])
	if size == 0 || size > maxLoginPacket {
		return nil, errNotMySQL
	}
	l.sequence = header[3] + 1
	payload := make([]byte, size)
	if _, err := io.ReadFull(l.conn, payload); err != nil {
		return nil, err
	}
	if payload[0] == mysql.ERR_HEADER {
		return nil, serverError(payload)
	}
	return payload, nil
}

func (l *login) write(payload []byte) error {
	size := len(payload)
	_, err := l.conn.Write(append([]byte{byte(size), byte(size >> 8), byte(size >> 16), l.sequence}, payload...))
	l.sequence++
	return err
}

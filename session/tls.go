package session

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

// chooseTargetTLS decides whether the target leg is to be encrypted, or refuses the client.
func (a *authenticator) chooseTargetTLS() (bool, error) {
	target := a.options.Target
	offered, wanted := a.target.greeting.Capabilities.Has(mysql.CLIENT_SSL), a.client.conn.IsTLS() || target.LendTLS
	switch {
	case a.options.RequireTLS && !isPrivate(a.client.conn):
		return false, fmt.Errorf("%w: this proxy takes only TLS connections; turn TLS on in the client", ErrTLSRequired)
	case target.RequireTLS && (!offered || target.TLS == nil):
		return false, fmt.Errorf(
			"%w: %s does not offer TLS, which the proxy requires of it; give that server a certificate",
			ErrTargetUnavailable, target.Address)
	case target.RequireTLS && !wanted:
		return false, fmt.Errorf("%w: the way to the target must be encrypted, "+
			"and a plain client would pass there for one with TLS; "+
			"turn TLS on in the client, or start the proxy with --lend-identity tls", ErrTLSRequired)
	}
	return target.TLS != nil && offered && wanted, nil
}

func (a *authenticator) secureTarget(login *wire.Login) error {
	login.Capabilities |= withTLS
	if err := a.target.conn.WritePacket(login.AppendTLSRequest(nil)); err != nil {
		return err
	}
	return a.target.conn.StartTLS(a.options.Target.TLS)
}

// isPrivate reports whether a password may cross the connection in the clear.
func isPrivate(c *transport.Conn) bool { return c.IsTLS() || c.Socket().LocalAddr().Network() != "tcp" }

package session

import (
	"crypto/tls"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// Options configure sessions. They are shared, and must not change once in use.
type Options struct {
	Rewriter *rewrite.Rewriter
	Target   Target
	// TLS is offered to clients unless it is nil. RequireTLS refuses TCP clients that decline it.
	TLS        *tls.Config
	RequireTLS bool
	Limits     Limits

	// Relay, if set, makes sessions hand out Target's binary log instead of routing SQL.
	Relay *Relay
	// AllowFilePosition makes a relay keep the source's positions in a dump by file and position.
	// That suits readers that take positions from event headers, and no replica.
	AllowFilePosition bool

	Logger   *zap.Logger // may be nil
	Observer Observer    // may be nil
	Tap      tap.Opener  // may be nil
}

// Target is the server behind the proxy, and how to secure the way there.
type Target struct {
	// Address is host:port, or the path of a Unix socket.
	Address string
	// TLS is used whenever the client uses TLS and the target offers it. If it is nil, the leg stays plain.
	TLS *tls.Config
	// RequireTLS refuses a connection rather than leave the leg plain.
	RequireTLS bool
	// LendTLS uses TLS for plain clients too, which lets them into accounts that have REQUIRE SSL.
	LendTLS bool
	// Compression is chosen for each leg by itself.
	Compression Compression
}

// Network returns "tcp" or "unix", to go with Address.
func (t Target) Network() string {
	if strings.Contains(t.Address, "/") {
		return "unix"
	}
	return "tcp"
}

// Limits bound what one connection may hold up. Zero means no limit, unless stated.
type Limits struct {
	// LoginTimeout bounds reaching the target, and then the login. Zero means [DefaultLoginTimeout].
	LoginTimeout time.Duration
	// ClientStall ends a client that stops in the middle of a command or of reading its reply.
	ClientStall time.Duration
	// TargetStall ends a connection whose target is silent for so long during a command.
	TargetStall time.Duration
	// PacketBytes caps a command, and the long data that waits for an execution. It is never above 1 GiB.
	PacketBytes int
}

// DefaultLoginTimeout is just below a server's connect_timeout, so that
// the proxy gives up on a silent client before the target holds it against the proxy's address.
const DefaultLoginTimeout = 9 * time.Second

// Observer is told what sessions do. It is called concurrently, on the hot path.
type Observer interface {
	// Statements reports count statements of one kind that went to the target together.
	Statements(kind string, count int, failed bool, elapsed time.Duration)
	// Refusal reports an error of the proxy's own that was sent to a client.
	Refusal(cause routing.Cause)
}

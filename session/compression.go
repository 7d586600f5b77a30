package session

import (
	"cmp"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

// Compression says how the way to the target is compressed. Clients choose for their own leg.
type Compression string

// The settings. Where the target offers only the other algorithm, that one is used; where it offers none, none is.
const (
	CompressLikeClient Compression = "" // as the client does on its leg
	CompressNever      Compression = "none"
	CompressZlib       Compression = "zlib"
	CompressZstd       Compression = "zstd"
)

const (
	withZlib = wire.Capabilities(mysql.CLIENT_COMPRESS)
	withZstd = wire.Capabilities(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM)
	// defaultZstdLevel is that of MySQL's clients.
	defaultZstdLevel = 3
)

// algorithmOf returns what a login asks for. As on a server, zlib goes first.
func algorithmOf(capabilities wire.Capabilities) transport.Algorithm {
	switch {
	case capabilities&withZlib != 0:
		return transport.Zlib
	case capabilities&withZstd != 0:
		return transport.Zstd
	}
	return transport.Uncompressed
}

// request makes a login ask the target for compression, given what the client uses and the target offers.
func (c Compression) request(login *wire.Login, client transport.Algorithm, offered wire.Capabilities) {
	wanted := withZlib
	switch cmp.Or(c, Compression(client)) {
	case CompressZlib:
	case CompressZstd:
		wanted = withZstd
	default:
		return
	}
	login.Capabilities |= cmp.Or(offered&wanted, offered&(withZlib|withZstd))
	login.ZstdLevel = cmp.Or(login.ZstdLevel, defaultZstdLevel)
}

package sqlconn

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
)

// maxAuthPackets is far more than an account with several plugins needs.
const maxAuthPackets = 32

// challenge is a server's request to prove the password.
type challenge struct {
	plugin string
	data   []byte
}

// authenticate answers the server until it accepts. MariaDB tries an account's plugins in turn, so there may be
// several switches.
func (l *login) authenticate(current challenge) error {
	for range maxAuthPackets {
		payload, err := l.read()
		if err != nil {
			return err
		}
		var response []byte
		switch {
		case payload[0] == mysql.OK_HEADER:
			return nil
		case payload[0] == mysql.EOF_HEADER:
			current.plugin, current.data, err = wire.ParseAuthSwitch(payload)
			if err == nil {
				response, err = l.respond(current)
			}
		case payload[0] != mysql.MORE_DATE_HEADER:
			err = errors.New("the account needs a second factor; use one that has only a password")
		case len(payload) == 2 && payload[1] == mysql.CACHE_SHA2_FAST_AUTH:
			continue
		case len(payload) == 2 && payload[1] == mysql.CACHE_SHA2_FULL_AUTH:
			response = l.passwordOrKeyRequest(l.encrypted || l.url.Network() == "unix", 2)
		default:
			response, err = l.encryptPassword(payload[1:], current)
		}
		if err != nil {
			return err
		}
		if err := l.write(response); err != nil {
			return err
		}
	}
	return errors.New("the server never finished the login")
}

func (l *login) respond(c challenge) ([]byte, error) {
	switch c.plugin {
	case mysql.AUTH_NATIVE_PASSWORD:
		return mysql.CalcNativePassword(wire.Nonce(c.data), []byte(l.password)), nil
	case mysql.AUTH_CACHING_SHA2_PASSWORD:
		return mysql.CalcCachingSha2Password(wire.Nonce(c.data), []byte(l.password)), nil
	case mysql.AUTH_SHA256_PASSWORD:
		// Unlike its successor, this plugin does not trust a Unix socket.
		return l.passwordOrKeyRequest(l.encrypted || l.password == "", 1), nil
	case mysql.AUTH_MARIADB_ED25519:
		return mysql.CalcEd25519Password(c.data, l.password)
	case mysql.AUTH_CLEAR_PASSWORD:
		return append([]byte(l.password), 0), nil
	}
	return nil, fmt.Errorf("the account uses the plugin %q; use one with caching_sha2_password, "+
		"mysql_native_password, sha256_password or ed25519", c.plugin)
}

func (l *login) passwordOrKeyRequest(private bool, keyRequest byte) []byte {
	if private {
		return append([]byte(l.password), 0)
	}
	return []byte{keyRequest}
}

func (l *login) encryptPassword(keyText []byte, c challenge) ([]byte, error) {
	errNoKey := errors.New("the server has neither TLS nor an RSA key to protect the password; give it one of them")
	block, _ := pem.Decode(keyText)
	if block == nil {
		return nil, errNoKey
	}
	parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
	key, isRSA := parsed.(*rsa.PublicKey)
	nonce := wire.Nonce(c.data)
	if !isRSA || len(nonce) == 0 {
		return nil, errNoKey
	}
	return mysql.EncryptPassword(l.password, nonce, key)
}

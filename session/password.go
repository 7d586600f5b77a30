package session

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

// passwordPlugin is a plugin under which the password itself travels: in the clear
// on a private connection, and otherwise encrypted with the server's RSA key.
type passwordPlugin struct {
	keyRequest []byte
	isPrivate  func(*transport.Conn) bool
}

var passwordPlugins = map[string]passwordPlugin{
	mysql.AUTH_CACHING_SHA2_PASSWORD: {[]byte{2}, isPrivate},
	mysql.AUTH_SHA256_PASSWORD:       {[]byte{1}, (*transport.Conn).IsTLS},
}

// passwordKey is made when it is first needed, as that takes longer than all the rest of starting up.
var passwordKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// deferPassword keeps a password that was packed for the client's leg out of the login packet when
// the target's leg differs. Naming no real plugin makes the target ask for it, in an exchange of its own.
func (a *authenticator) deferPassword(login *wire.Login) {
	if string(login.Plugin) == mysql.AUTH_SHA256_PASSWORD && a.client.conn.IsTLS() != a.target.conn.IsTLS() {
		login.Plugin, login.AuthResponse = []byte("ask_again"), nil
	}
}

// relayPassword asks the client for its password, and packs it anew if only one of the legs is private.
func (a *authenticator) relayPassword(plugin passwordPlugin, challenge []byte) error {
	a.client.conn.LeaveLoop() // RSA is slow
	answer, err := a.client.ask(challenge)
	if err != nil {
		return err
	}
	asksForKey := bytes.Equal(answer, plugin.keyRequest)
	isClear := !asksForKey && plugin.isPrivate(a.client.conn)
	switch {
	case len(answer) == 0 || bytes.Equal(answer, noPassword) || isClear == plugin.isPrivate(a.target.conn):
		return a.target.conn.Send(answer)
	case isClear:
		return a.encryptPassword(plugin, answer)
	case asksForKey:
		answer, err = a.offerKey()
		if err != nil {
			return err
		}
	}
	return a.decryptPassword(answer)
}

func (a *authenticator) encryptPassword(plugin passwordPlugin, password []byte) error {
	if err := a.target.conn.Send(plugin.keyRequest); err != nil {
		return err
	}
	reply, err := a.target.conn.ReadPacket()
	if err != nil {
		return err
	}
	key, err := parsePublicKey(reply)
	if err != nil {
		return fmt.Errorf("%w: the target has neither TLS nor an RSA key to protect the password; "+
			"give it one of them", ErrPasswordExchange)
	}
	encrypted, err := rsa.EncryptOAEP(sha1.New(), rand.Reader, key, a.mask(password), nil)
	if err != nil {
		return fmt.Errorf("%w: %w; use TLS to the target", ErrPasswordExchange, err)
	}
	return a.target.conn.Send(encrypted)
}

func parsePublicKey(reply []byte) (*rsa.PublicKey, error) {
	block, _ := pem.Decode(bytes.TrimPrefix(reply, []byte{mysql.MORE_DATE_HEADER}))
	if block == nil {
		return nil, errors.New("no PEM block")
	}
	key, err := x509.ParsePKIXPublicKey(block.Bytes)
	if rsaKey, ok := key.(*rsa.PublicKey); ok {
		return rsaKey, nil
	}
	return nil, errors.Join(errors.New("no RSA key"), err)
}

// offerKey sends the proxy's own key and returns the password that the client encrypts with it.
func (a *authenticator) offerKey() ([]byte, error) {
	key, err := passwordKey()
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return nil, err
	}
	return a.client.ask([]byte{mysql.MORE_DATE_HEADER}, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func (a *authenticator) decryptPassword(encrypted []byte) error {
	key, err := passwordKey()
	if err != nil {
		return err
	}
	masked, err := rsa.DecryptOAEP(sha1.New(), nil, key, encrypted, nil)
	if err != nil {
		return fmt.Errorf("%w: the password was not encrypted with the proxy's key; "+
			"use TLS, or let the client request the key instead of reading it from a file", ErrPasswordExchange)
	}
	return a.target.conn.Send(a.mask(masked))
}

// mask ties a password to this login's challenge, in place. Masking twice undoes it.
func (a *authenticator) mask(password []byte) []byte {
	for i := 0; i < len(password) && len(a.nonce) > 0; i++ {
		password[i] ^= a.nonce[i%len(a.nonce)]
	}
	return password
}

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

	"github.com/tableroute/tableroute/internal/wire"
)

// passwordPlugin is a plugin under which the password itself travels: in the clear
// on a private connection, and otherwise encrypted with the server's RSA key.
type passwordPlugin struct {
	keyRequest []byte
	isPrivate  func(*wire.Conn) bool
}

var passwordPlugins = map[string]passwordPlugin{
	mysql.AUTH_CACHING_SHA2_PASSWORD: {[]byte{2}, isPrivate},
	mysql.AUTH_SHA256_PASSWORD:       {[]byte{1}, (*wire.Conn).IsTLS},
}

// passwordKey is made when it is first needed, as that takes longer than all the rest of starting up.
var passwordKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// deferPassword keeps a password that was packed for the client's leg out of the login packet when
// the target's leg differs. Naming no real plugin makes the target ask for it, in an exchange of its own.
func (s *Session) deferPassword(login *wire.Login) {
	if string(login.Plugin) == mysql.AUTH_SHA256_PASSWORD && s.client.IsTLS() != s.target.IsTLS() {
		login.Plugin, login.AuthResponse = []byte("ask_again"), nil
	}
}

// relayPassword asks the client for its password, and packs it anew if only one of the legs is private.
func (s *Session) relayPassword(plugin passwordPlugin, challenge []byte) error {
	answer, err := s.ask(challenge)
	if err != nil {
		return err
	}
	asksForKey := bytes.Equal(answer, plugin.keyRequest)
	isClear := !asksForKey && plugin.isPrivate(s.client)
	switch {
	case len(answer) == 0 || bytes.Equal(answer, noPassword) || isClear == plugin.isPrivate(s.target):
		return s.target.Send(answer)
	case isClear:
		return s.encryptPassword(plugin, answer)
	case asksForKey:
		if answer, err = s.offerKey(); err != nil {
			return err
		}
	}
	return s.decryptPassword(answer)
}

func (s *Session) encryptPassword(plugin passwordPlugin, password []byte) error {
	if err := s.target.Send(plugin.keyRequest); err != nil {
		return err
	}
	reply, err := s.target.ReadPacket()
	if err != nil {
		return err
	}
	key, err := parsePublicKey(reply)
	if err != nil {
		return fmt.Errorf("%w: the target has neither TLS nor an RSA key to protect the password; give it one of them", ErrPasswordExchange)
	}
	encrypted, err := rsa.EncryptOAEP(sha1.New(), rand.Reader, key, s.mask(password), nil)
	if err != nil {
		return fmt.Errorf("%w: %w; use TLS to the target", ErrPasswordExchange, err)
	}
	return s.target.Send(encrypted)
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
func (s *Session) offerKey() ([]byte, error) {
	key, err := passwordKey()
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return nil, err
	}
	return s.ask([]byte{mysql.MORE_DATE_HEADER}, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func (s *Session) decryptPassword(encrypted []byte) error {
	key, err := passwordKey()
	if err != nil {
		return err
	}
	masked, err := rsa.DecryptOAEP(sha1.New(), nil, key, encrypted, nil)
	if err != nil {
		return fmt.Errorf("%w: the password was not encrypted with the proxy's key; "+
			"use TLS, or let the client request the key instead of reading it from a file", ErrPasswordExchange)
	}
	return s.target.Send(s.mask(masked))
}

// mask ties a password to this login's challenge, in place. Masking twice undoes it.
func (s *Session) mask(password []byte) []byte {
	for i := 0; i < len(password) && len(s.nonce) > 0; i++ {
		password[i] ^= s.nonce[i%len(s.nonce)]
	}
	return password
}

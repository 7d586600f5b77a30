// Package dburl reads a server's address or mysql:// URL.
package dburl

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	scheme         = "mysql://"
	defaultPort    = "3306"
	defaultTimeout = 10 * time.Second
)

var errForm = errors.New("write host:port or mysql://user:password@host:port")

// URL is a server and, optionally, how to log in to it. It is comparable, and prints without its password.
type URL struct {
	Address  string // host:port, or the path of a Unix socket
	User     string
	Database string

	password, passwordEnv, passwordFile string
	tls                                 tlsOptions
	timeout                             time.Duration
}

// Parse reads host:port, a socket's path, or mysql://user:password@host:port/database?option=value.
// Its errors never hold the password.
func Parse(text string) (URL, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "/") {
		return URL{Address: text}, nil
	}
	rest, hasScheme := strings.CutPrefix(text, scheme)
	if !hasScheme && strings.ContainsAny(text, "@/") {
		return URL{}, errForm
	}
	var u URL
	// Cut by hand, so that a password may hold # / ? and @ as they are.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		u.User, u.password, rest = unescape(user), unescape(password), rest[at+1:]
	}
	parsed, err := url.Parse(scheme + rest)
	if err != nil {
		return URL{}, fmt.Errorf("the host or port cannot be read; %w", errForm)
	}
	port := cmp.Or(parsed.Port(), defaultPort)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return URL{}, fmt.Errorf("the port must be from 1 to 65535; %w", errForm)
	}
	u.Address = net.JoinHostPort(cmp.Or(parsed.Hostname(), "127.0.0.1"), port)
	u.Database = strings.TrimPrefix(parsed.Path, "/")
	if err := u.setOptions(parsed.RawQuery); err != nil {
		return URL{}, err
	}
	if parsed.Host == "" && u.Network() != "unix" {
		return URL{}, fmt.Errorf("the host is missing; %w", errForm)
	}
	if _, err := strconv.Atoi(parsed.Hostname()); err == nil {
		return URL{}, fmt.Errorf("a number is not a host; %w", errForm)
	}
	return u, nil
}

// unescape takes text that is not valid percent-encoding as it stands.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (u *URL) setOptions(query string) error {
	options, err := url.ParseQuery(query)
	if err != nil {
		return errors.New("the options cannot be read; write ?name=value&name=value")
	}
	var timeout string
	fields := map[string]*string{
		"password-env": &u.passwordEnv, "password-file": &u.passwordFile, "socket": &u.Address, "timeout": &timeout,
		"tls": &u.tls.mode, "tls-ca": &u.tls.ca, "tls-cert": &u.tls.cert, "tls-key": &u.tls.key,
	}
	for name := range options {
		field, known := fields[name]
		if !known {
			return errors.New("an option is unknown; use password-env, password-file, socket, timeout, tls, tls-ca, " +
				"tls-cert or tls-key")
		}
		*field = options.Get(name)
	}
	if timeout != "" {
		u.timeout, err = time.ParseDuration(timeout)
		if err != nil || u.timeout <= 0 {
			return errors.New("timeout must be a duration such as 5s")
		}
	}
	return u.tls.validate()
}

// UnmarshalText is [Parse] for config files and flags. Empty text gives the zero URL.
func (u *URL) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*u = URL{}
		return nil
	}
	*u, err = Parse(string(text))
	return err
}

// Timeout bounds connecting and logging in.
func (u URL) Timeout() time.Duration { return cmp.Or(u.timeout, defaultTimeout) }

// IsZero reports whether no server was given.
func (u URL) IsZero() bool { return u.Address == "" }

// Network returns "tcp" or "unix", to go with Address.
func (u URL) Network() string {
	if strings.Contains(u.Address, "/") {
		return "unix"
	}
	return "tcp"
}

// String returns the URL without its password and options.
func (u URL) String() string {
	if u.User == "" {
		return u.Address
	}
	return strings.TrimSuffix(scheme+u.User+"@"+u.Address+"/"+u.Database, "/")
}

// GoString keeps the password out of %#v.
func (u URL) GoString() string { return u.String() }

// Password returns the password, read anew from its file or variable if the URL names one.
func (u URL) Password() (string, error) {
	switch {
	case u.passwordFile != "":
		text, err := os.ReadFile(u.passwordFile)
		if err != nil {
			return "", fmt.Errorf("cannot read password-file: %w", err)
		}
		return strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"), nil
	case u.passwordEnv != "":
		password, set := os.LookupEnv(u.passwordEnv)
		if !set {
			return "", fmt.Errorf("password-env names the variable %s, which is not set", u.passwordEnv)
		}
		return password, nil
	}
	return u.password, nil
}

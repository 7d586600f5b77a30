package session

import (
	"bytes"
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

// What caching_sha2_password says about the client's first answer.
var (
	passwordCached = []byte{mysql.MORE_DATE_HEADER, mysql.CACHE_SHA2_FAST_AUTH}
	passwordNeeded = []byte{mysql.MORE_DATE_HEADER, mysql.CACHE_SHA2_FULL_AUTH}
)

// exchange relays challenges and answers, starting under plugin, until the target accepts or refuses the login.
func (a *authenticator) exchange(plugin string) (result, error) {
	for {
		challenge, err := a.target.conn.ReadPacket()
		if err != nil {
			return result{}, err
		}
		if wire.IsOKOrErr(challenge) {
			return a.loginResult(challenge)
		}
		cached := plugin == mysql.AUTH_CACHING_SHA2_PASSWORD && bytes.Equal(challenge, passwordCached)
		wantsPassword := plugin == mysql.AUTH_CACHING_SHA2_PASSWORD && bytes.Equal(challenge, passwordNeeded)
		if a.startsPlugin(challenge) {
			var data []byte
			plugin, data, err = wire.ParseAuthSwitch(challenge)
			if err != nil {
				return result{}, a.target.conn.Blame(err)
			}
			a.nonce, wantsPassword = bytes.Clone(wire.Nonce(data)), plugin == mysql.AUTH_SHA256_PASSWORD
		}
		switch {
		case cached: // the client has no turn, so this travels with what the target says next
			err = a.client.conn.WritePacket(challenge)
		case wantsPassword:
			err = a.relayPassword(passwordPlugins[plugin], challenge)
		default:
			err = a.relayAnswer(challenge)
		}
		if err != nil {
			return result{}, a.abandonExchange(err)
		}
	}
}

func (a *authenticator) loginResult(payload []byte) (result, error) {
	// A first login ends in the same way as a change of user.
	a.target.reply = wire.NewReply([]byte{mysql.COM_CHANGE_USER}, a.target.capabilities)
	_, err := a.target.accept(payload)
	return a.target.result(), err
}

// startsPlugin minds that the prompts of MariaDB's dialog plugin can begin like a request for another factor.
func (a *authenticator) startsPlugin(challenge []byte) bool {
	return challenge[0] == mysql.EOF_HEADER ||
		challenge[0] == wire.NextFactorHeader && a.target.capabilities.Has(mysql.MULTI_FACTOR_AUTHENTICATION)
}

func (a *authenticator) relayAnswer(challenge []byte) error {
	answer, err := a.client.ask(challenge)
	if err != nil {
		return err
	}
	return a.target.conn.Send(answer)
}

// abandonExchange ends a login in which the target is waiting for an answer that will not come.
func (a *authenticator) abandonExchange(why error) error {
	if endingOf(why) == TargetFault {
		return why
	}
	if _, refused := errors.AsType[routing.Cause](why); refused {
		a.client.sendFinalError(a.reporter.refusal(why))
		why = errDenied
	}
	a.target.failLogin(noPassword)
	return why
}

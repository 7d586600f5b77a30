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

// exchange relays challenges and answers, starting under plugin, until the target gives its verdict.
func (s *Session) exchange(plugin string) (ending, error) {
	for {
		challenge, err := s.target.ReadPacket()
		if err != nil {
			return ending{}, err
		}
		if isVerdict(challenge) {
			return s.hold(challenge)
		}
		cached := plugin == mysql.AUTH_CACHING_SHA2_PASSWORD && bytes.Equal(challenge, passwordCached)
		wantsPassword := plugin == mysql.AUTH_CACHING_SHA2_PASSWORD && bytes.Equal(challenge, passwordNeeded)
		if s.startsPlugin(challenge) {
			var data []byte
			if plugin, data, err = wire.ParseAuthSwitch(challenge); err != nil {
				return ending{}, s.target.Blame(err)
			}
			s.nonce, wantsPassword = bytes.Clone(wire.Nonce(data)), plugin == mysql.AUTH_SHA256_PASSWORD
		}
		switch {
		case cached: // the client has no turn, so this travels with what the target says next
			err = s.client.WritePacket(challenge)
		case wantsPassword:
			err = s.relayPassword(passwordPlugins[plugin], challenge)
		default:
			err = s.relayAnswer(challenge)
		}
		if err != nil {
			return ending{}, s.giveUpExchange(err)
		}
	}
}

func isVerdict(payload []byte) bool {
	return len(payload) == 0 || payload[0] == mysql.OK_HEADER || payload[0] == mysql.ERR_HEADER
}

// startsPlugin minds that the prompts of MariaDB's dialog plugin can begin like a request for another factor.
func (s *Session) startsPlugin(challenge []byte) bool {
	return challenge[0] == mysql.EOF_HEADER ||
		challenge[0] == wire.NextFactorHeader && s.capabilities.Has(mysql.MULTI_FACTOR_AUTHENTICATION)
}

func (s *Session) ask(challenge ...[]byte) ([]byte, error) {
	if err := s.client.Send(challenge...); err != nil {
		return nil, err
	}
	return s.client.ReadPacket()
}

func (s *Session) relayAnswer(challenge []byte) error {
	answer, err := s.ask(challenge)
	if err != nil {
		return err
	}
	return s.target.Send(answer)
}

// giveUpExchange ends a login in which the target is waiting for an answer that will not come.
func (s *Session) giveUpExchange(why error) error {
	if endingOf(why) == TargetFault {
		return why
	}
	if _, refused := errors.AsType[routing.Cause](why); refused {
		s.sayLast(s.refusal(why))
		why = errDenied
	}
	failLogin(s.target, noPassword)
	return why
}

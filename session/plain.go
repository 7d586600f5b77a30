package session

import "github.com/tableroute/tableroute/internal/wire"

func (r *renamer) setOption(command []byte) error {
	on, err := wire.ParseSetOption(command)
	if err != nil {
		return r.client.Blame(err)
	}
	return r.relayPlain(command, func() { r.multiStatements = on })
}

// relayPlain passes on a command that names nothing and is answered by one OK, EOF or error.
func (r *renamer) relayPlain(command []byte, onSuccess func()) error {
	if err := r.send(command); err != nil {
		return err
	}
	end, err := r.readEnding()
	if err != nil {
		return err
	}
	if end.failure == nil {
		onSuccess()
	}
	r.restoreFailure(&end)
	return r.deliver(&end)
}

// statistics passes on the one command whose reply is bare text.
func (r *renamer) statistics(command []byte) error {
	if err := r.send(command); err != nil {
		return err
	}
	text, err := r.target.ReadPacket()
	if err != nil {
		return err
	}
	return r.client.WritePacket(text)
}

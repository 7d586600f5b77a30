package transport

// Twin returns a second Conn on the same stream, with its own buffers and sequence numbers, so that
// another goroutine can use the direction that c's owner leaves alone. Trim it when done; never Close it.
// Interrupting or aborting c ends the twin's waits too, with the same cause. c must not be on a loop.
func (c *Conn) Twin() *Conn {
	twin := &Conn{
		peer: c.peer, socket: c.socket, stream: c.stream, limit: c.limit,
		in: newBuffer(), out: newBuffer(), interruption: c.interruption,
	}
	twin.StartCompression(c.Compression())
	return twin
}

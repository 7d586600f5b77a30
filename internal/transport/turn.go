package transport

// turnBytes is how much a connection may move for one command before it leaves its loop to others.
const turnBytes = 64 << 10

func startGoroutine(conversation func()) { go conversation() }

// LeaveLoop moves the conversation to a goroutine of its own until it next waits in Await. Call it before work
// that may block or take long, so that the others on its loop are not held up. Off a loop it does nothing.
func (c *Conn) LeaveLoop() {
	if c.task != nil {
		c.task.leaveLoop()
	}
}

func (c *Conn) rejoinLoop() {
	if c.task != nil {
		c.task.rejoinLoop()
	}
}

// spend counts bytes toward turnBytes. Trim starts again.
func (c *Conn) spend(bytes int) {
	c.spent += bytes
	if c.spent > turnBytes {
		c.LeaveLoop()
	}
}

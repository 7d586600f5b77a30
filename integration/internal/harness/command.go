package harness

import (
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Cmd is a command that has not started. Set Dir, Env, Stdin or Stdout as on any exec.Cmd.
type Cmd struct {
	*exec.Cmd
	t T
}

// Command prepares a program. It does not inherit the variables that configure tableroute or a MySQL client.
func Command(t T, path string, args ...string) *Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TABLEROUTE_") || strings.HasPrefix(variable, "MYSQL_")
	})
	return &Cmd{Cmd: cmd, t: t}
}

// Input gives the command its standard input.
func (c *Cmd) Input(text string) *Cmd {
	c.Stdin = strings.NewReader(text)
	return c
}

// Setenv adds a variable to the command's environment.
func (c *Cmd) Setenv(name, value string) *Cmd {
	c.Env = append(c.Env, name+"="+value)
	return c
}

// Start runs the command in the background, until the end of the test at most.
func (c *Cmd) Start() *Process {
	c.t.Helper()
	p, err := spawn(c.Cmd)
	Check(c.t, err)
	c.t.Cleanup(func() { p.finish(c.t) })
	return p
}

// Run runs the command to its end, whatever its exit code.
func (c *Cmd) Run() Result {
	c.t.Helper()
	return c.Start().Wait(c.t)
}

// Output runs the command, which must succeed, and returns its stdout.
func (c *Cmd) Output() string {
	c.t.Helper()
	result := c.Run()
	if result.Code != 0 {
		c.t.Fatalf("%s: exit code %d\n%s%s", c.Cmd, result.Code, tail(result.Stdout), tail(result.Stderr))
	}
	return result.Stdout
}

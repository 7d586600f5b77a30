package harness

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Tableroute prepares any tableroute command. It runs in an empty folder.
func Tableroute(t T, args ...string) *Cmd {
	t.Helper()
	cmd := Command(t, Binary(t), args...).Setenv("GORACE", "atexit_sleep_ms=0")
	cmd.Dir = Dir(t)
	return cmd
}

// Proxy is a running "tableroute serve" or "tableroute relay". Its Endpoint has the account of the server behind it.
type Proxy struct {
	Endpoint
	*Process
	Admin      string // address of the admin port
	ConfigFile string
	StateDir   string

	args []string
}

// Serve starts "tableroute serve" in front of target. config is the text of its config file; args are further flags.
func Serve(t T, target Endpoint, config string, args ...string) *Proxy {
	t.Helper()
	return startProxy(t, target, config, append([]string{"serve", "--target", target.Addr}, args...))
}

// Relay starts "tableroute relay" in front of source, as Serve does.
func Relay(t T, source Endpoint, config string, args ...string) *Proxy {
	t.Helper()
	return startProxy(t, source, config, append([]string{"relay", "--source", source.Addr}, args...))
}

func startProxy(t T, behind Endpoint, config string, args []string) *Proxy {
	t.Helper()
	p := &Proxy{Endpoint: behind, Admin: FreeAddr(t), ConfigFile: File(t, "tableroute.toml", config), StateDir: Dir(t)}
	p.Addr = FreeAddr(t)
	p.args = slices.Insert(args, 1, "--listen", p.Addr, "--admin", p.Admin, "--config", p.ConfigFile, "--state-dir",
		p.StateDir)
	p.Restart(t)
	return p
}

// Command prepares the proxy's own command line, for a start that is expected to fail.
func (p *Proxy) Command(t T) *Cmd {
	t.Helper()
	return Tableroute(t, p.args...)
}

// Restart kills the proxy if it still runs, and starts it with the same ports, config file and state.
// The readiness check shows up in the proxy as one client that left before logging in.
func (p *Proxy) Restart(t T) {
	t.Helper()
	if p.Process != nil {
		p.Kill()
	}
	p.Process = p.Command(t).Start()
	p.WaitForListener(t, p.Addr)
}

// WriteConfig replaces the config file.
func (p *Proxy) WriteConfig(t T, config string) {
	t.Helper()
	Check(t, os.WriteFile(p.ConfigFile, []byte(config), 0o600))
}

// Reload replaces the config file and sends SIGHUP. It does not wait: follow it with WaitForLog or Eventually.
func (p *Proxy) Reload(t T, config string) {
	t.Helper()
	p.WriteConfig(t, config)
	p.Signal(t, syscall.SIGHUP)
}

// Get fetches a page, such as "/metrics", from the admin port.
func (p *Proxy) Get(t T, path string) (status int, body string) {
	t.Helper()
	p.WaitForListener(t, p.Admin)
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + p.Admin + path)
	Check(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	Check(t, err)
	return response.StatusCode, string(page)
}

// Metric sums the series of a metric that have all the given labels, each written as `kind="insert"`.
func (p *Proxy) Metric(t T, name string, labels ...string) float64 {
	t.Helper()
	_, page := p.Get(t, "/metrics")
	var sum float64
	for line := range strings.Lines(page) {
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") ||
			slices.ContainsFunc(labels, lacks) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		Check(t, err)
		sum += value
	}
	return sum
}

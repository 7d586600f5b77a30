package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// timeout is longer than a readiness check takes when the ledger's server is frozen.
const timeout = 20 * time.Second

// admin is a client of an admin port.
type admin struct {
	address string
	client  http.Client
}

func newAdmin(address string) *admin {
	address = strings.TrimSuffix(strings.TrimPrefix(address, "http://"), "/")
	network := "tcp"
	if strings.Contains(address, "/") {
		network = "unix"
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return &admin{address, http.Client{Timeout: timeout, Transport: &http.Transport{DialContext: dial}}}
}

func (a *admin) get(ctx context.Context, path string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return 0, "", err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return 0, "", fmt.Errorf("no admin port answers at %s; give the address that the command has as --admin: %w",
			a.address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// read decodes a page of JSON. It leaves into as it is if the command has no such page.
func read[Page any](ctx context.Context, a *admin, path string, into *Page) error {
	status, body, err := a.get(ctx, path)
	switch {
	case err != nil, status == http.StatusNotFound:
		return err
	case status != http.StatusOK:
		return fmt.Errorf("%s answers %s with status %d", a.address, path, status)
	}
	if err := json.Unmarshal([]byte(body), into); err != nil {
		return fmt.Errorf("cannot read %s at %s: %w", path, a.address, err)
	}
	return nil
}

// readiness returns why the command is not ready, or "".
func (a *admin) readiness(ctx context.Context) (string, error) {
	status, body, err := a.get(ctx, "/readyz")
	if status != http.StatusServiceUnavailable {
		return "", err
	}
	return strings.TrimSpace(body), err
}

// metrics holds counters and gauges by name, and then by the value of their first label.
type metrics struct {
	at     time.Time
	values map[string]map[string]float64
}

func (a *admin) metrics(ctx context.Context) (metrics, error) {
	_, body, err := a.get(ctx, "/metrics")
	if err != nil {
		return metrics{}, err
	}
	m := metrics{time.Now(), map[string]map[string]float64{}}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	if err != nil || !strings.Contains(body, "\ntableroute_") {
		return m, fmt.Errorf("what answers at %s is not tableroute's admin port; check --admin", a.address)
	}
	for name, family := range families {
		m.values[name] = map[string]float64{}
		for _, metric := range family.GetMetric() {
			label := ""
			if labels := metric.GetLabel(); len(labels) > 0 {
				label = labels[0].GetValue()
			}
			m.values[name][label] += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return m, nil
}

// rates leaves out what has never happened. A counter that has gone down was restarted.
func (m metrics) rates(name string, earlier metrics) map[string]Rate {
	rates := map[string]Rate{}
	for label, total := range m.values[name] {
		if total > 0 {
			rates[label] = Rate{total, max(total-earlier.values[name][label], 0) / m.at.Sub(earlier.at).Seconds()}
		}
	}
	return rates
}

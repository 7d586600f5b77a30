// Package client tests the connections that tableroute opens for itself.
package client

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m.Run) }

// Package integration tests the tableroute binary with real servers and real clients.
package integration

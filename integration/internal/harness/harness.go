// Package harness runs real servers, real clients and the tableroute binary on loopback,
// for the integration tests, the demo and the benchmarks.
//
//	server := harness.Shared(t, harness.MySQL)
//	proxy := harness.Serve(t, server.Endpoint, "", "--route", "sales.*=archive.{table}")
//	proxy.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (id INT)")
//	tables := server.Column(t, "SHOW TABLES FROM archive")
//
// [Shared] lends an empty server and wipes it afterwards. [Start] gives a private one, with a binary log or TLS, to
// kill or restart. [NewCutter] drops connections and loses replies. [Guide] runs the commands of a page of the manual.
//
// Each start copies a data directory from the user's cache folder, which is safe to delete. Scratch files go to
// /dev/shm if it has 4 GiB free, else to /tmp. With TESTFLAGS=-race, the binary under test has the race detector too.
//
// Whatever a test starts ends with that test. A failed test prints the logs of its processes.
package harness

import (
	"os"
	"time"
)

// T is the part of testing.TB that the harness needs. Program supplies one outside tests.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Patience bounds every wait. It is generous because only a failing test uses it up.
const Patience = 2 * time.Minute

// Soak reports whether the long forms of the tests were asked for.
func Soak() bool { return os.Getenv("TABLEROUTE_SOAK") == "1" }

// Scale picks a size for the quick or the long form of a test.
func Scale(quick, soak int) int {
	if Soak() {
		return soak
	}
	return quick
}

// Eventually waits until done reports true, and fails the test if it never does.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("waited %v for %s", Patience, what)
	}
}

// Await waits until signal is closed, and fails the test if it never is.
func Await(t T, what string, signal <-chan struct{}) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(Patience):
		t.Fatalf("waited %v for %s", Patience, what)
	}
}

// Closed reports whether signal is closed yet.
func Closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func poll(done func() bool) bool {
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Check fails the test at once if err is not nil.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

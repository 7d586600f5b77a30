//go:build !linux

package harness

import "syscall"

// Only Linux can tie a child to its parent; elsewhere Main stops the children.
func dieWithParent() *syscall.SysProcAttr { return nil }

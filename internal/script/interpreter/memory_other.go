//go:build !linux || race

package interpreter

// limitAddressSpace does nothing. Only Linux enforces RLIMIT_AS, and the race detector maps several times the heap's size.
func limitAddressSpace(int64) error { return nil }

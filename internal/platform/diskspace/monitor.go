// Package diskspace detects a full disk, and lets work wait until space is freed. Start with [Monitor].
package diskspace

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"
)

const (
	// The monitor regularly writes one block, so that it detects a full disk even while nothing else is written.
	probeBytes    = 4 << 10
	probeInterval = 3 * time.Second
	// Recovery requires more than one free block, or the next write would fail again.
	recoveryBytes         = 1 << 20
	recoveryProbeInterval = time.Second
)

// Monitor tracks whether the file system of a directory accepts writes. It is safe for concurrent use.
//
// It writes a file instead of reading the free space, which does not account for quotas.
type Monitor struct {
	directory string
	onFull    func(cause error)

	mu sync.Mutex
	// recovered is nil unless the disk is full. It is closed on recovery.
	recovered chan struct{}
}

// NewMonitor returns a monitor that calls onFull each time the disk becomes full.
func NewMonitor(directory string, onFull func(cause error)) *Monitor {
	return &Monitor{directory: directory, onFull: onFull}
}

// Run probes the disk until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for {
		interval := probeInterval
		if m.IsFull() {
			interval = recoveryProbeInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		if !m.IsFull() {
			m.Check()
		} else if writeProbe(m.directory, recoveryBytes) == nil {
			m.reportRecovery()
		}
	}
}

// Check probes the disk now, and reports whether it is full.
func (m *Monitor) Check() (isFull bool) {
	if err := Probe(m.directory); err != nil {
		m.ReportFull(err)
	}
	return m.IsFull()
}

// ReportFull records that a write has failed with cause for lack of space.
func (m *Monitor) ReportFull(cause error) {
	m.mu.Lock()
	wasFull := m.recovered != nil
	if !wasFull {
		m.recovered = make(chan struct{})
	}
	m.mu.Unlock()
	if !wasFull {
		m.onFull(cause)
	}
}

func (m *Monitor) reportRecovery() {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.recovered)
	m.recovered = nil
	slog.Info("the disk accepts writes again")
}

// IsFull reports whether a write has failed since the last recovery.
func (m *Monitor) IsFull() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recovered != nil
}

// WaitForSpace returns when the disk is not full, or when ctx ends. Only Run detects a recovery.
func (m *Monitor) WaitForSpace(ctx context.Context) error {
	m.mu.Lock()
	recovered := m.recovered
	m.mu.Unlock()
	if recovered == nil {
		return nil
	}
	select {
	case <-recovered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Probe writes one block to a temporary file in directory, and returns the error.
func Probe(directory string) error { return writeProbe(directory, probeBytes) }

func writeProbe(directory string, size int) error {
	file, err := os.CreateTemp(directory, "probe")
	if err != nil {
		return err
	}
	content := make([]byte, size)
	rand.Read(content) // The content is random because a compressing file system allocates no space for zeros.
	_, err = file.Write(content)
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}

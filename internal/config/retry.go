package config

import (
	"cmp"
	"errors"
	"math"
	"time"
)

const (
	defaultRetryAttempts = 5
	defaultRetryDelay    = 10 * time.Second
	defaultRetryFactor   = 4
	defaultMaxRetryDelay = time.Hour
)

// Retry is the exponential backoff policy for an event that fails. After the last attempt, the event is dead-lettered.
type Retry struct {
	// Attempts is the maximum number of attempts, including the first. The default is 5.
	Attempts int `yaml:"attempts"`
	// Delay is the delay before the first retry. The default is 10s.
	Delay Duration `yaml:"delay"`
	// Factor multiplies the delay after each retry. The default is 4.
	Factor float64 `yaml:"factor"`
	// MaxDelay limits the delay. The default is 1h, or Delay if that is longer.
	MaxDelay Duration `yaml:"maxDelay"`
}

// GetDelay returns the delay before the next attempt, after failureCount attempts have failed.
func (r Retry) GetDelay(failureCount int) time.Duration {
	delay := float64(r.Delay.Duration) * math.Pow(r.Factor, float64(failureCount-1))
	return time.Duration(min(delay, float64(r.MaxDelay.Duration)))
}

func (r *Retry) applyDefaults() {
	r.Attempts = cmp.Or(r.Attempts, defaultRetryAttempts)
	r.Factor = cmp.Or(r.Factor, defaultRetryFactor)
	r.Delay.setDefault(defaultRetryDelay)
	r.MaxDelay.setDefault(max(defaultMaxRetryDelay, r.Delay.Duration))
}

func (r Retry) validate() error {
	if r.Attempts < 1 {
		return errors.New("attempts must be at least 1")
	}
	if r.Factor < 1 || math.IsNaN(r.Factor) {
		return errors.New("factor must be at least 1")
	}
	return nil
}

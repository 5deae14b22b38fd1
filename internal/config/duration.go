package config

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// maxMillisecondBits limits a duration without a unit to about 35 years.
const maxMillisecondBits = 40

// Duration is a non-negative duration such as 30s. A number without a unit means milliseconds, as in timburr.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if _, err := strconv.ParseUint(string(text), 10, maxMillisecondBits); err == nil {
		text = append(text, "ms"...)
	}
	d.Duration, err = time.ParseDuration(string(text))
	if err != nil || d.Duration < 0 {
		return errors.New("must be a duration such as 30s, 5m or 24h, or a number of milliseconds")
	}
	return nil
}

// setDefault sets d to defaultValue if d is zero.
func (d *Duration) setDefault(defaultValue time.Duration) {
	if d.Duration == 0 {
		d.Duration = defaultValue
	}
}

// checkMinimum returns an error for key if d is less than minimum. It accepts zero, which means that the key is unset or disabled.
func (d *Duration) checkMinimum(key string, minimum time.Duration) error {
	if d.Duration != 0 && d.Duration < minimum {
		return fmt.Errorf("%s must be at least %s, but is %s; a number without a unit means milliseconds", key, minimum, d.Duration)
	}
	return nil
}

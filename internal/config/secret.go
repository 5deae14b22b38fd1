package config

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"os"
	"strings"
)

// Secret is a string that is redacted when it is formatted, logged or marshaled. Convert it to a string to read its value.
type Secret string

// String returns a placeholder instead of the value.
func (Secret) String() string { return "(secret)" }

// MarshalText implements encoding.TextMarshaler. It returns a placeholder instead of the value.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Equals reports whether candidate equals s, using a constant-time comparison. It always returns false if s is empty.
func (s Secret) Equals(candidate string) bool {
	// ConstantTimeCompare returns early if the lengths differ, so compare hashes, whose lengths are equal.
	candidateHash := sha256.Sum256([]byte(candidate))
	secretHash := sha256.Sum256([]byte(s))
	return s != "" && subtle.ConstantTimeCompare(candidateHash[:], secretHash[:]) == 1
}

func (s Secret) trimSpace() Secret { return Secret(strings.TrimSpace(string(s))) }

// loadFromEnvironment replaces s with the value of the environment variable variableName, unless that value is empty.
// In both cases it removes leading and trailing white space.
func (s *Secret) loadFromEnvironment(variableName string) {
	*s = cmp.Or(Secret(os.Getenv(variableName)).trimSpace(), s.trimSpace())
}

// isConfigured reports whether the configuration provides the secret, either directly or through variableName.
// The variable does not have to be set.
func (s Secret) isConfigured(variableName string) bool { return s != "" || variableName != "" }

// checkLoaded returns an error for settingName if s is empty although variableName should have provided it.
// This is separate from validation, because a command that does not use the secret must still accept the configuration.
func (s Secret) checkLoaded(settingName, variableName string) error {
	if s == "" && variableName != "" {
		return fmt.Errorf("%s requires the environment variable %s, which is not set", settingName, variableName)
	}
	return nil
}

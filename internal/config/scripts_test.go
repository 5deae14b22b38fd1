package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestScripts_MemoryLimit(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]int64{
		"":                                  256 << 20,
		"scripts: {memoryLimit: 1GiB}":      1 << 30,
		"scripts: {memoryLimit: 100 MB}":    100_000_000,
		"scripts: {memoryLimit: 134217728}": 128 << 20,
	} {
		settings, err := loadConfig(t, content)
		require.NoError(t, err, content)
		require.Equal(t, expected, settings.Scripts.MemoryLimit.Bytes, content)
	}
	for value, expected := range map[string]string{"256": "at least 64MiB", "-1GiB": "a size such as", "much": "a size such as"} {
		_, err := loadConfig(t, "scripts: {memoryLimit: "+value+"}")
		require.ErrorContains(t, err, expected, value)
		require.ErrorContains(t, err, "memoryLimit", value)
	}
}

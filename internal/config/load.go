package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// NewTextReader returns a reader that decodes file to UTF-8. A byte order mark selects UTF-8 or UTF-16 and is removed.
// Without one, the encoding is UTF-8.
func NewTextReader(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// Load reads the configuration, applies its defaults and validates it. As in timburr, each of these sources
// overrides the previous ones:
//
//  1. The file at path, such as config.yml.
//  2. The overlay file config.ENV.yml if it exists, where ENV is the value of CONFIGOR_ENV or "development".
//  3. The environment variables whose names start with TIMBURR_.
//
// If path is empty, Load reads only the environment variables.
func Load(path string) (Config, error) {
	var c Config
	if path != "" {
		if err := c.readFile(path); err != nil {
			return Config{}, err
		}
		c.Directory = filepath.Dir(path)
		if err := c.readFile(getOverlayPath(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Config{}, err
		}
	}
	if err := c.applyOverrides(os.Environ()); err != nil {
		return Config{}, err
	}
	if err := c.applyDefaultsAndValidate(); err != nil {
		return Config{}, fmt.Errorf("%s: %w", cmp.Or(path, "the configuration"), err)
	}
	c.resolveKeyFilePaths()
	return c, nil
}

// Parse decodes the YAML in text, applies its defaults and validates it. Unlike [Load], it applies no overlay or overrides.
func Parse(text string) (Config, error) {
	var c Config
	if err := decodeYAML(text, &c); err != nil {
		return c, err
	}
	err := c.applyDefaultsAndValidate()
	return c, err
}

func getOverlayPath(path string) string {
	extension := filepath.Ext(path)
	environmentName := cmp.Or(os.Getenv("CONFIGOR_ENV"), "development")
	return strings.TrimSuffix(path, extension) + "." + environmentName + extension
}

// resolveKeyFilePaths applies [Config.ResolvePath] to the paths of private keys and certificates.
func (c *Config) resolveKeyFilePaths() {
	var paths []*string
	if c.GitHub != nil {
		paths = append(paths, &c.GitHub.PrivateKeyFile)
	}
	if tls := c.Kafka.TLS; tls != nil {
		paths = append(paths, &tls.CAFile, &tls.CertFile, &tls.KeyFile)
	}
	for _, path := range paths {
		if *path != "" {
			*path = c.ResolvePath(*path)
		}
	}
}

// readFile decodes the file at path into c. Keys that the file does not contain keep their current values.
func (c *Config) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(NewTextReader(file), maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s exceeds the limit of %d MiB for a configuration file", path, maxFileBytes>>20)
	}
	if err := decodeYAML(string(data), c); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

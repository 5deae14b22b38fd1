package interpreter

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	lua "github.com/mmcdole/lunar"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSourceBytes = 4 << 20

// ReadSource returns the content of a Lua file. A file with a byte order mark is decoded; any other keeps its bytes, as in Lua.
func ReadSource(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSourceBytes+1))
	if err != nil {
		return "", err
	}
	if len(source) > maxSourceBytes {
		return "", fmt.Errorf("%s exceeds the limit of %d MiB for a script", path, maxSourceBytes>>20)
	}
	return string(source), nil
}

// Compile compiles the source of the script with the given file name.
func Compile(name, source string) (*lua.Prototype, error) {
	if strings.HasPrefix(source, "#") {
		source = "--" + source // Turn the shebang line into a comment.
	}
	return lua.Compile("@"+name, source)
}

// newModuleLoader returns the loader for require, dofile and loadfile. A relative path starts at directory.
func newModuleLoader(directory string) lua.ScriptLoader {
	return lua.FuncLoader(func(_ context.Context, path string) (io.ReadCloser, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(directory, path)
		}
		source, err := ReadSource(path)
		if err != nil {
			return nil, err
		}
		return io.NopCloser(strings.NewReader(source)), nil
	})
}

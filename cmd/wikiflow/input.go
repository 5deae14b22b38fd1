package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/wikiflow/wikiflow/internal/config"
)

// openInput opens the file at path, or returns standard input if path is "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

// readInterruptibly returns the result of read, or the error of ctx if ctx ends first.
// It is for a read that cannot be canceled, such as one from a terminal, and leaves that read running.
func readInterruptibly[T any](ctx context.Context, read func() (T, error)) (zero T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// readURLList returns the lines of the file at path, except empty lines and those that start with #.
func readURLList(path string) ([]string, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var urls []string
	scanner := bufio.NewScanner(config.NewTextReader(file))
	for scanner.Scan() {
		// Some editors and spreadsheets end a line with a carriage return alone.
		for line := range strings.SplitSeq(scanner.Text(), "\r") {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				urls = append(urls, line)
			}
		}
	}
	if err := scanner.Err(); err != nil {
		return nil, fmt.Errorf("read the URL list %s: %w", path, err)
	}
	if len(urls) == 0 {
		return nil, fmt.Errorf("%s contains no URL", path)
	}
	return urls, nil
}

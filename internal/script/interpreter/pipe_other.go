//go:build !linux

package interpreter

import (
	"io"
	"os"
)

func openPipes() (io.Reader, io.Writer) { return os.Stdin, os.Stdout }

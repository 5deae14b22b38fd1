package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// hasPathPrefix reports whether argument is an absolute path or starts with the element . or .., which no URL or title does.
func hasPathPrefix(argument string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(argument), "/")
	return first == "." || first == ".." || filepath.IsAbs(argument) && !strings.HasPrefix(argument, "//")
}

var exportFileNamePattern = regexp.MustCompile(`(?i)\.(?:xml|gz|bz2|xz|lzma|7z|zst)$`)

// checkNotPath rejects a path where a URL is expected, before its first element is looked up as a host name.
func checkNotPath(argument string) error {
	first, _, hasSlash := strings.Cut(filepath.ToSlash(argument), "/")
	info, statErr := os.Stat(argument)
	isExport := exportFileNamePattern.MatchString(argument)
	// An argument that starts with a host name, such as en.wikipedia.org/wiki/Finch, is treated as a URL even if a
	// downloaded file exists at that path.
	startsWithHost := hasSlash && strings.ContainsAny(first, ".:") || strings.HasPrefix(argument, "//")
	isFileName := statErr == nil || isExport && !hasSlash
	isPath := hasPathPrefix(argument) || isFileName && !startsWithHost
	switch {
	case !isPath:
		return nil
	case statErr == nil && info.IsDir():
		return errors.New("this is a directory, not the URL of a page; to update a clone, give the page's URL, and the directory as -o")
	case isExport:
		return errors.New("this is a file name, not the URL of a page; use wikiflow import for an export")
	}
	return errors.New("this is a path, not the URL of a page; use wikiflow import for an export, or --from for a list of URLs")
}

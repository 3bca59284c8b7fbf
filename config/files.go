package config

import (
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

const (
	baseFile      = "bprecovery.properties"
	overridesFile = "customer_overrides.properties"
	dotenvFile    = ".env"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readLines returns nothing for a file that is absent.
func (l *loader) readLines(dir, name string) []string {
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() && name == dotenvFile {
		return nil // a folder named .env is a Python environment
	}
	text, err := readText(path)
	switch {
	case err != nil:
		l.fail(problem(name, err.Error(), "cannot be read", "make it a file that this user may read"))
	case len(text) > maxFileBytes:
		l.fail(problem(name, "", fmt.Sprintf("is larger than %d MiB", maxFileBytes>>20), "keep only settings in it"))
	case strings.Count(text, "\x00") > len(text)/4:
		l.fail(problem(name, "", "is not text, or is UTF-16 with no byte order mark", "save it as UTF-8"))
	default:
		return strings.Split(lineEnds.Replace(text), "\n")
	}
	return nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileBytes+1))
	return string(text), err
}

// trimLine also removes the marks that joining files or copying from a web page leaves.
func trimLine(line string) string {
	return strings.Trim(line, " \t\f\v\u00a0\u200b\ufeff\x1a")
}

func origin(file string, index int) string { return fmt.Sprintf("%s:%d", file, index+1) }

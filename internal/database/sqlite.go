package database

import (
	"database/sql/driver"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"modernc.org/sqlite"
)

// newSQLiteConnector reads PATH, //PATH or ///PATH. The path is taken as typed
// up to a question mark, after which come the driver's parameters.
func newSQLiteConnector(text string) (driver.Connector, error) {
	path, query, _ := strings.Cut(strings.TrimPrefix(text, "//"), "?")
	if path == "" {
		return nil, badURL("names no file: write sqlite:PATH")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, badURL("has a path that cannot be made absolute: %v", err)
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, badURL("names the file %q, which does not exist: give the path of the application's database", path)
	case err != nil:
		return nil, badURL("names a file that cannot be opened: %v", err)
	case info.IsDir():
		return nil, badURL("names the folder %q: give the path of the database file", path)
	}

	params, err := url.ParseQuery(query)
	if err != nil {
		return nil, badURL("has parameters that cannot be read: write sqlite:PATH?NAME=VALUE&NAME=VALUE")
	}
	if params.Get("mode") != "ro" {
		// Unlike the default, this does not create a file that was removed meanwhile.
		params.Set("mode", "rw")
	}
	if !params.Has("_txlock") {
		// A transaction that reads first cannot wait for the write lock: it fails at once.
		params.Set("_txlock", "immediate")
	}
	if !slices.ContainsFunc(params["_pragma"], func(p string) bool { return strings.HasPrefix(p, "busy_timeout") }) {
		params.Add("_pragma", "busy_timeout(10000)")
	}
	connector, err := sqlite.NewConnector("file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?" + params.Encode())
	if err != nil {
		return nil, badURL("is not accepted by the SQLite driver: %v", err)
	}
	return connector, nil
}

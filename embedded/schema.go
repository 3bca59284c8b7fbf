package embedded

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"go.temporal.io/server/schema"
	"go.temporal.io/server/schema/sqlite"
)

// The server ships its schemas, but for SQLite it neither records which one a
// file has nor updates it. We keep that in the file's user_version.

// steps returns the scripts that bring a file from a version, 0 if it is new,
// to the version that this server needs.
type steps func(from int) (scripts []string, to int, err error)

// migrate is one transaction, so a start that is killed leaves the file as it was.
func migrate(ctx context.Context, file string, plan steps) error {
	// The server's SQLite plugin registers the driver.
	db, err := sql.Open("sqlite", "file:"+uriPath(file)+"?mode=rw&_pragma=busy_timeout(10000)")
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	var from int
	if err := tx.QueryRowContext(ctx, "PRAGMA user_version").Scan(&from); err != nil {
		return err
	}
	scripts, to, err := plan(from)
	if err != nil || from == to {
		return err
	}
	for _, script := range append(scripts, fmt.Sprintf("PRAGMA user_version = %d", to)) {
		if _, err := tx.ExecContext(ctx, script); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// executionSteps counts the server's schema 0.N as version N.
func executionSteps(from int) (scripts []string, to int, err error) {
	const dir = "sqlite/v3/temporal"
	if _, err := fmt.Sscanf(sqlite.Version, "0.%d", &to); err != nil {
		return nil, 0, err
	}
	if from > to {
		return nil, 0, errors.New("a newer version of this program wrote them")
	}
	files := []string{path.Join(dir, "schema.sql")}
	if from > 0 {
		files = nil
		for version := from + 1; version <= to; version++ {
			updates, err := updateFiles(fmt.Sprintf("%s/versioned/v0.%d", dir, version))
			if err != nil {
				return nil, 0, err
			}
			files = append(files, updates...)
		}
	}
	for _, file := range files {
		script, err := fs.ReadFile(schema.Assets(), file)
		if err != nil {
			return nil, 0, err
		}
		scripts = append(scripts, string(script))
	}
	return scripts, to, nil
}

func updateFiles(dir string) ([]string, error) {
	text, err := fs.ReadFile(schema.Assets(), path.Join(dir, "manifest.json"))
	if err != nil {
		return nil, err
	}
	var manifest struct{ SchemaUpdateCqlFiles []string }
	if err := json.Unmarshal(text, &manifest); err != nil {
		return nil, err
	}
	var files []string
	for _, name := range manifest.SchemaUpdateCqlFiles {
		files = append(files, path.Join(dir, name))
	}
	return files, nil
}

const visibilitySchema = "sqlite/v3/visibility/schema.sql"

// visibilityFile names the file after its schema, which the server changes
// without numbering it or shipping updates. The file is only the index behind
// workflow lists, so one of another schema is removed: earlier workflows still
// run and open by id, and are listed again when they close.
func visibilityFile(dir *dataDir) (string, error) {
	script, err := fs.ReadFile(schema.Assets(), visibilitySchema)
	if err != nil {
		return "", err
	}
	file := dir.file(fmt.Sprintf("visibility-%08x.db", crc32.ChecksumIEEE(script)))
	entries, err := os.ReadDir(dir.path)
	for _, entry := range entries {
		other := filepath.Join(dir.path, entry.Name())
		if strings.HasPrefix(other, dir.file("visibility-")) && !strings.HasPrefix(other, file) {
			err = errors.Join(err, os.Remove(other))
		}
	}
	return file, err
}

func visibilitySteps(int) (scripts []string, to int, err error) {
	script, err := fs.ReadFile(schema.Assets(), visibilitySchema)
	return []string{string(script)}, 1, err
}

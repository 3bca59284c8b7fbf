package embedded

import (
	"database/sql"
	"errors"
	"net"
	"os"
	"strings"
	"testing"

	"go.uber.org/zap"
)

// preparedDir returns a folder as a first start leaves it, and its main file.
func preparedDir(t *testing.T) (*dataDir, *sql.DB) {
	t.Helper()
	dir, err := openDataDir(t.TempDir())
	if err == nil {
		_, err = prepareStorage(t.Context(), dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	db, err := sql.Open("sqlite", dir.file("executions.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return dir, db
}

func TestAFolderOfAnOlderServerIsUpdated(t *testing.T) {
	dir, db := preparedDir(t)
	const describe = `SELECT group_concat(name) || (SELECT hex(id) FROM namespaces) || (SELECT user_version FROM pragma_user_version)
		FROM (SELECT name FROM sqlite_schema ORDER BY name)`
	var before, after string
	oldIndex := dir.file("visibility-00000000.db")
	err := errors.Join(db.QueryRow(describe).Scan(&before), os.WriteFile(oldIndex, nil, 0o600))
	// This undoes schemas 0.10 and 0.11.
	_, undone := db.Exec(`DROP TABLE tasks_v2; DROP TABLE task_queues_v2; DROP TABLE current_chasm_executions; PRAGMA user_version = 9`)
	_, updated := prepareStorage(t.Context(), dir)
	if err := errors.Join(err, undone, updated, db.QueryRow(describe).Scan(&after)); err != nil {
		t.Fatal(err)
	}
	if after != before {
		t.Errorf("got %s\nwant %s", after, before)
	}
	if _, err := os.Stat(oldIndex); err == nil {
		t.Error("the index of another schema was kept")
	}
}

func TestAFolderOfANewerServerIsRefused(t *testing.T) {
	dir, db := preparedDir(t)
	if _, err := db.Exec("PRAGMA user_version = 999"); err != nil {
		t.Fatal(err)
	}
	if _, err := prepareStorage(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "newer version") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderWithOtherFilesKeepsItsMode(t *testing.T) {
	path := t.TempDir()
	err := errors.Join(os.Chmod(path, 0o755), os.WriteFile(path+"/notes.txt", nil, 0o600))
	_, opened := openDataDir(path)
	info, seen := os.Stat(path)
	if err := errors.Join(err, opened, seen); err != nil {
		t.Fatal(err)
	}
	if info.Mode().Perm() != 0o755 {
		t.Errorf("the mode became %s", info.Mode())
	}
}

func TestAPortTakenAtTheLastMomentIsAnError(t *testing.T) {
	dir, _ := preparedDir(t)
	persistence, err := prepareStorage(t.Context(), dir)
	busy, listened := net.Listen("tcp", loopback(0))
	if err := errors.Join(err, listened); err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	if _, err := startServices(t.Context(), persistence, portOf(busy), zap.NewNop()); !errors.As(err, new(*OptionError)) {
		t.Errorf("got %v", err)
	}
}

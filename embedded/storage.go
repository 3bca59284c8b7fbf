package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"
)

// retention is how long a closed workflow is kept: long enough to look at a
// Friday's pass on Monday. The space is then used again.
const retention = 7 * 24 * time.Hour

// prepareStorage brings the two SQLite files up to this server's schema. They
// are two so that the Web UI's searches never hold up a workflow.
func prepareStorage(ctx context.Context, dir *dataDir) (config.Persistence, error) {
	executions := dir.file("executions.db")
	visibility, err := visibilityFile(dir)
	if err == nil {
		err = errors.Join(createPrivate(executions), createPrivate(visibility))
	}
	if err != nil {
		return config.Persistence{}, dir.unusable(err)
	}
	if err = migrate(ctx, executions, executionSteps); err == nil {
		err = migrate(ctx, visibility, visibilitySteps)
	}
	if err == nil {
		err = createNamespace(store(executions))
	}
	if ctx.Err() != nil {
		return config.Persistence{}, context.Cause(ctx)
	}
	if err != nil {
		return config.Persistence{}, fmt.Errorf("dataDir %q holds Temporal files that cannot be used: %w; choose another dataDir, "+
			"or remove its %s* files, which loses the history of passes and what operators have paused or stored", dir.path, err, filePrefix)
	}
	return config.Persistence{
		DefaultStore:     "executions",
		VisibilityStore:  "visibility",
		NumHistoryShards: 1,
		DataStores: map[string]config.DataStore{
			"executions": {SQL: store(executions)},
			"visibility": {SQL: store(visibility)},
		},
	}, nil
}

// createPrivate comes before SQLite would create the file readable by all. Its
// WAL gets the same mode.
func createPrivate(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func store(path string) *config.SQL {
	return &config.SQL{
		PluginName:   sqliteplugin.PluginName,
		DatabaseName: uriPath(path),
		ConnectAttributes: map[string]string{
			"mode":         "rw",
			"journal_mode": "wal",
			// In WAL mode this loses nothing when the process is killed. A power
			// cut may lose the last commits, and leaves the file sound.
			"synchronous":  "normal",
			"busy_timeout": "10000",
		},
	}
}

// uriPath escapes a path for a file: URI, where ?, # and % have a meaning.
func uriPath(path string) string { return (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() }

// createNamespace writes to the file, since a running server would take seconds
// to notice a namespace that is registered through it.
func createNamespace(executions *config.SQL) error {
	ns, err := sqlite.NewNamespaceConfig(clusterName, namespace, false, nil)
	if err != nil {
		return err
	}
	ns.Detail.Config.Retention = durationpb.New(retention)
	return sqlite.CreateNamespaces(executions, ns)
}

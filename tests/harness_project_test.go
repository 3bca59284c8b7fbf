package tests

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

// The secrets of every project, which no output or history may show.
const (
	serviceToken   = "s3cret-token"
	documentSecret = "card-4111"
)

// project is a user's folder of settings, and what they point at. The command runs in it.
type project struct {
	t   testing.TB
	dir string
	// binary is the slim build, unless the project is embedded.
	binary string
	// env is added to the command's environment, and the later entry wins.
	env []string
	// temporal is nil in an embedded project.
	temporal *testbed.TemporalServer

	// db and service are nil in an empty project.
	db      *testbed.Database
	service *mockService
	orders  int
}

// newEmptyProject has no settings, and uses the shared Temporal server.
func newEmptyProject(t testing.TB) *project {
	t.Helper()
	p := &project{t: t, dir: t.TempDir(), binary: testbed.SlimBinary(t)}
	return p.on(testbed.Temporal(t))
}

// newProject has an empty table of orders in db, and a service as its target.
// An order is unfinished while it is "open", and stale after ten minutes. Its
// columns owner and customer count once sql.ownerColumn or sql.sequenceColumn names them.
func newProject(t testing.TB, db *testbed.Database, settings ...string) *project {
	t.Helper()
	p := newEmptyProject(t)
	p.db, p.service = db, newMockService(t)
	p.exec(`CREATE TABLE orders (id BIGINT PRIMARY KEY, type VARCHAR(255), status VARCHAR(32) NOT NULL, step VARCHAR(64),
		document TEXT, owner VARCHAR(64), customer VARCHAR(64), updated_at BIGINT NOT NULL)`)
	p.set("source=sql", "sql.url="+db.URL, "sql.table=orders", "sql.unfinishedStates=open", "sql.staleAfter=10m",
		"sql.typeColumn=type", "sql.stepColumn=step", "sql.documentColumn=document",
		"endpoints="+p.service.URL, "token="+serviceToken)
	p.set(settings...)
	return p
}

// on points the project at another Temporal server.
func (p *project) on(server *testbed.TemporalServer) *project {
	p.temporal, p.env = server, append(p.env, "TEMPORAL_ADDRESS="+server.Address)
	return p
}

// embedded has the project use the full build's own server, on free ports, with its files in dataDir.
func (p *project) embedded() *project {
	p.t.Helper()
	p.binary, p.temporal, p.env = testbed.Binary(p.t), nil, nil
	p.set("embedded.port=0", "embedded.uiPort=0")
	return p
}

func (p *project) dataDir() string { return filepath.Join(p.dir, ".bprecovery") }

// set adds key=value lines to bprecovery.properties, where the later wins.
func (p *project) set(settings ...string) {
	p.t.Helper()
	before, _ := os.ReadFile(filepath.Join(p.dir, "bprecovery.properties")) // there may be none yet
	p.write("bprecovery.properties", string(before)+strings.ReplaceAll(strings.Join(settings, "\n"), `\`, `\\`)+"\n")
}

func (p *project) write(name, content string) {
	p.t.Helper()
	must(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600))
}

// order describes rows to seed. The zero order is an orphan of the type "order".
type order struct {
	Type, Status, Owner, Customer string
	// Live rows were updated just now, and the others an hour ago.
	Live bool
}

// seed adds n rows, whose ids go on from the last, starting at 1, and returns the ids.
func (p *project) seed(n int, like order) []string {
	p.t.Helper()
	updated := time.Now()
	if !like.Live {
		updated = updated.Add(-time.Hour)
	}
	quote := func(text string) string {
		if text == "" {
			return "NULL"
		}
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	milliseconds := updated.UnixMilli() | 1 // a round time would count as less precise
	columns := fmt.Sprintf(`%s, %s, 'reserved', '{"card":"%s"}', %s, %s, %d`, quote(cmp.Or(like.Type, "order")),
		quote(cmp.Or(like.Status, "open")), documentSecret, quote(like.Owner), quote(like.Customer), milliseconds)
	const rowsInStatement = 5000
	var ids, rows []string
	for i := range n {
		p.orders++
		ids = append(ids, strconv.Itoa(p.orders))
		if rows = append(rows, "("+ids[i]+", "+columns+")"); len(rows) == rowsInStatement || i == n-1 {
			p.exec("INSERT INTO orders VALUES " + strings.Join(rows, ","))
			rows = nil
		}
	}
	return ids
}

func (p *project) exec(statement string) {
	p.t.Helper()
	_, err := p.db.DB.Exec(statement)
	must(p.t, err)
}

// count returns how many orders meet a condition.
func (p *project) count(where string) (n int) {
	p.t.Helper()
	must(p.t, p.db.DB.QueryRow("SELECT COUNT(*) FROM orders WHERE "+where).Scan(&n))
	return n
}

// hasSideTable reports whether recovery has set itself up in the database.
func (p *project) hasSideTable() bool {
	p.t.Helper()
	must(p.t, p.db.DB.Ping())
	return p.db.DB.QueryRow("SELECT COUNT(*) FROM bprecovery_state").Scan(new(int)) == nil
}

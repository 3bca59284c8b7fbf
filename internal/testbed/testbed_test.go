package testbed_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func TestEachDatabaseIsEmpty(t *testing.T) {
	for range 2 {
		testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
			if _, err := db.DB.Exec("CREATE TABLE orders (id INT)"); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestADatabaseKeepsItsRowsOverAKill(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *testbed.Database{"postgres": testbed.NewPostgres, "mysql": testbed.NewMySQL} {
		t.Run(name, func(t *testing.T) {
			db := start(t)
			if _, err := db.DB.Exec("CREATE TABLE orders AS SELECT 7 AS id"); err != nil {
				t.Fatal(err)
			}
			db.Kill()
			if db.DB.Ping() == nil {
				t.Fatal("the killed server answers")
			}
			db.Start()
			var id int
			if err := db.DB.QueryRow("SELECT id FROM orders").Scan(&id); err != nil || id != 7 {
				t.Fatalf("got %d, %v", id, err)
			}
		})
	}
}

// again prepares to run the calling test in a test binary of its own.
func again(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(testbed.Environ(), append(env, "TESTBED_CHILD=1")...)
	return cmd
}

func isChild() bool { return os.Getenv("TESTBED_CHILD") == "1" }

func TestServersEndWithAKilledTestBinary(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux's parent-death signal")
	}
	for _, program := range []string{"postgres", "pgbouncer", "mariadbd"} {
		testbed.Require(t, program)
	}
	if isChild() {
		db := testbed.Postgres(t)
		fmt.Println("listening", db.Address, testbed.PgBouncer(t, db).Address, testbed.MySQL(t).Address, testbed.Temporal(t).Address)
		time.Sleep(time.Hour)
	}
	cmd := again(t)
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testbed.Start(t, cmd)
	var addresses []string
	for lines := bufio.NewScanner(output); addresses == nil && lines.Scan(); {
		if rest, found := strings.CutPrefix(lines.Text(), "listening"); found {
			addresses = strings.Fields(rest)
		}
	}
	if err := cmd.Process.Kill(); err != nil || len(addresses) != 4 {
		t.Fatalf("servers at %v: %v", addresses, err)
	}
	for _, address := range addresses {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				break
			}
			_ = conn.Close()
			if time.Now().After(deadline) {
				t.Fatalf("%s still listens", address)
			}
		}
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	if isChild() {
		testbed.Require(t, "no-such-program")
		return
	}
	skips := t.TempDir() + "/skips"
	if err := os.WriteFile(skips, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := again(t, "BPRECOVERY_TEST_SKIPS="+skips).CombinedOutput()
	if recorded, _ := os.ReadFile(skips); err != nil || !strings.HasPrefix(string(recorded), "no-such-program\t") {
		t.Errorf("want a recorded skip, got %q, %v\n%s", recorded, err, output)
	}
	if output, err := again(t, "BPRECOVERY_TEST_STRICT=1").CombinedOutput(); err == nil || !strings.Contains(string(output), "no-such-program") {
		t.Errorf("want a failure in strict mode, got %v\n%s", err, output)
	}
}

package testbed_test

import (
	"os"
	"testing"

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

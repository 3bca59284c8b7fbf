package bench

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

// The folders of the Go benchmarks that have rows.
const (
	journalBenchmarks  = ".."
	temporalBenchmarks = "../.."
)

var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.+)$`)

// goBenchmarks runs those that match the pattern. Its metrics are "NAME:UNIT",
// with the name as go test prints it, less the word Benchmark.
func goBenchmarks(dir, pattern, benchtime string, environment ...string) *trial {
	return &trial{name: pattern, run: func(t *testing.T) figures {
		cmd := exec.Command("go", "test", "-vet=off", "-v", "-timeout=0", "-run=^$", "-bench=^Benchmark"+pattern, "-benchtime="+benchtime)
		cmd.Dir, cmd.Env = dir, append(testbed.Environ(), environment...)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		if strings.Contains(string(output), "--- SKIP") {
			t.Skipf("%s", output)
		}
		result := figures{}
		for _, line := range benchmarkLine.FindAllStringSubmatch(string(output), -1) {
			for pairs := strings.Fields(line[2]); len(pairs) >= 2; pairs = pairs[2:] {
				result[metric(line[1]+":"+pairs[1])], err = strconv.ParseFloat(pairs[0], 64)
				check(t, err)
			}
		}
		return result
	}}
}

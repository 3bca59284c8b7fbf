package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/process"
)

func readManual(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	return lineEnds.Replace(string(text))
}

func TestTheManualListsEveryKey(t *testing.T) {
	rows := regexp.MustCompile(`(?m)^\| \S+ \| [^|]+ \| (yes|no) \| .* \|$`).FindAllString(readManual(t), -1)
	if len(rows) != len(keys) {
		t.Fatalf("the manual has %d keys, and the table %d", len(rows), len(keys))
	}
	for i, k := range keys {
		byDefault, runtime := "unset", "no"
		if k.byDefault != "" {
			byDefault = "`" + k.byDefault + "`"
		} else if source, _, _ := strings.Cut(k.name, "."); strings.Contains(strings.Join(requiredKeys[Source(source)], " ")+" ", k.name+" ") {
			byDefault = "required"
		}
		if k.runtime {
			runtime = "yes"
		}
		if want := fmt.Sprintf("| `%s` | %s | %s | %s", k.name, byDefault, runtime, k.help); !strings.HasPrefix(rows[i], want) {
			t.Errorf("the manual has\n%s\nand needs\n%s", rows[i], want)
		}
	}
}

func TestTheManualStatesTheLimits(t *testing.T) {
	manual := readManual(t)
	for _, row := range []string{
		fmt.Sprintf("`maxAutorecoveryCount` | 1 to %d", process.MaxPool),
		fmt.Sprintf("`numberOfThreads` | 1 to %d", process.MaxThreads),
		fmt.Sprintf("`batchSize` | 1 to %d", process.MaxBatchSize),
		fmt.Sprintf("`maxRate` | %v to %d, or `none`", minRate, int(maxRate)),
		fmt.Sprintf("`maxRecoveries` | 1 to %d", process.MaxRetryCount),
		fmt.Sprintf("`retryCount`, `asyncRetryCount` | 0 to %d", process.MaxRetryCount),
		fmt.Sprintf("`retryDelay`, `asyncRetryDelay` | 0 to %vh", process.MaxRetryDelay.Hours()),
		fmt.Sprintf("`timeout` | 1ms to %vh", process.MaxTimeout.Hours()),
		fmt.Sprintf("Other durations | %vd", maxDuration.Hours()/24),
		fmt.Sprintf("`journal.maxFileSize` | %dKiB to %dTiB", minLogFile>>10, maxLogFile>>40),
		fmt.Sprintf("`name`, `node` | %d bytes", maxNameBytes),
		fmt.Sprintf("Any value | %d KiB", maxValueBytes>>10),
		fmt.Sprintf("A settings file | %d MiB", maxFileBytes>>20),
		fmt.Sprintf("A process's id | %d bytes", process.MaxIDBytes),
		fmt.Sprintf("Its type | %d bytes", process.MaxTypeBytes),
		fmt.Sprintf("Its document | %d MiB", process.MaxDocumentBytes>>20),
		fmt.Sprintf("A failed event's cause | %d bytes", process.MaxCauseBytes),
		fmt.Sprintf("`Retry-After` | %vm", process.MaxRetryAfter.Minutes()),
		fmt.Sprintf("The wait for a retry within a pass | %vm", process.MaxWaitInPass.Minutes()),
		fmt.Sprintf("A dead recoverer's claim | %v", process.Lease),
	} {
		if !strings.Contains(manual, "| "+row+" |") {
			t.Errorf("the manual lacks the row %s", row)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	targets, err := os.ReadFile("../docs/targets.md")
	equal(t, err, nil)
	examples := regexp.MustCompile("(?s)```(properties|dotenv)\n(.*?)```").FindAllStringSubmatch(readManual(t)+lineEnds.Replace(string(targets)), -1)
	equal(t, len(examples), 6)
	for _, example := range examples {
		file := baseFile
		if example[1] == "dotenv" {
			file = dotenvFile
		} else if strings.HasPrefix(example[2], keyPrefix) {
			file = overridesFile
		}
		c := files{file: example[2]}.mustLoad(t, nil)
		equal(t, c.Warnings, nil)
		equal(t, len(c.given) > 0, true)
	}
}

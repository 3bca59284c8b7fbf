package main

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("JOURNAL_EXAMPLE") != "" {
		main()
		return
	}
	m.Run()
}

var wantOutput = regexp.MustCompile(`^created a recovery log
kettle reserved
kettle charged
kettle shipped
toaster reserved
the shop stopped: (signal: killed|exit status 1)

opened the recovery log after a crash, in \S+: 0 in the syncpoint, 7 records replayed, 1 open
toaster charged
toaster shipped
$`)

func TestKilledShopFinishesItsOrder(t *testing.T) {
	program := exec.CommandContext(t.Context(), os.Args[0])
	program.Env = append(os.Environ(), "JOURNAL_EXAMPLE=1")
	output, err := program.CombinedOutput()
	if err != nil || !wantOutput.Match(output) {
		t.Fatalf("%v, with the output\n%s", err, output)
	}
}

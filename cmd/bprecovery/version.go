package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set with -ldflags "-X main.version=v1.2.3". Without that, it is the one that go build stamped.
var version string

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Slim     bool   `json:"slim"`
}

func readVersion() build {
	b := build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Slim: slim}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(version, info.Main.Version)
	}
	return b
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  bprecovery version",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			b, variant := readVersion(), "with the embedded Temporal server"
			if a.json {
				return a.out.json(b)
			}
			if b.Slim {
				variant = "slim"
			}
			a.out.line("bprecovery %s (%s, %s, %s)", b.Version, b.Go, b.Platform, variant)
			return nil
		},
	}
}

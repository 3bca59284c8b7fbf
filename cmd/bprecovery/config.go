package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/config"
)

func (a *app) configCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "Show every local setting and where it came from",
		Long:  "Shows every local setting, with secrets masked. It connects to nothing: run-time changes are in `bprecovery status`.",
		Example: `  bprecovery config --config /etc/bprecovery
  bprecovery config --json | jq .batchSize`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			if a.json {
				byKey := map[string]config.Value{}
				for _, value := range settings.Values() {
					byKey[value.Key] = value
				}
				return a.out.json(byKey)
			}
			t := a.out.table()
			t.row("KEY", "FROM", "VALUE")
			for _, value := range settings.Values() {
				t.row(value.Key, value.From, cmp.Or(value.Value, "-"))
			}
			t.end()
			return nil
		},
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/journal"
)

func (a *app) journalCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "journal",
		Short:   "Read a recovery log without changing it",
		Example: "  bprecovery journal verify /var/lib/shop/recovery",
	}
	folder := func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	command.AddCommand(&cobra.Command{
		Use:               "inspect DIR",
		Short:             "Describe a log and list its open processes",
		Long:              "Works while the application is running. Of a damaged log it lists what stands before the damage.",
		Example:           "  bprecovery journal inspect /var/lib/shop/recovery",
		Args:              arguments(1, 1),
		ValidArgsFunction: folder,
		RunE:              func(_ *cobra.Command, args []string) error { return a.inspect(args[0]) },
	}, &cobra.Command{
		Use:               "verify DIR",
		Short:             "Check every byte that opening the log would rely on",
		Long:              "Works while the application is running. The exit status is 1 if the log could not be opened.",
		Example:           "  bprecovery journal verify /var/lib/shop/recovery",
		Args:              arguments(1, 1),
		ValidArgsFunction: folder,
		RunE:              func(_ *cobra.Command, args []string) error { return a.verify(args[0]) },
	})
	return command
}

func (a *app) verify(dir string) error {
	report, err := journal.Verify(dir)
	damage, _ := errors.AsType[*journal.DamageError](err)
	if a.json && (err == nil || damage != nil) {
		return errors.Join(err, a.out.json(struct {
			journal.Report
			Damage *journal.DamageError `json:"damage,omitempty"`
		}{report, damage}))
	}
	if err == nil {
		printLog(a.out, report)
		a.out.line("The log is sound.")
	}
	return err
}

func (a *app) inspect(dir string) error {
	inspection, err := journal.Inspect(dir)
	damage, _ := errors.AsType[*journal.DamageError](err)
	if a.json && (err == nil || damage != nil) {
		return errors.Join(err, a.out.json(struct {
			journal.Inspection
			Damage *journal.DamageError `json:"damage,omitempty"`
		}{inspection, damage}))
	}
	if err != nil && inspection.LogID == "" {
		return err
	}
	printLog(a.out, inspection.Report)
	if len(inspection.Processes) == 0 {
		return err
	}
	a.out.blank()
	t := a.out.table()
	t.row("ID", "TYPE", "STEP", "SEQUENCE KEY", "UPDATED", "STANDING", "DOCUMENT BYTES")
	for _, p := range inspection.Processes {
		standing := "live"
		if p.Orphan {
			standing = "orphan"
		}
		t.row(fmt.Sprint(p.ID), p.Type, cmp.Or(p.Step, "-"), cmp.Or(p.SequenceKey, "-"), moment(p.Updated), standing, strconv.Itoa(p.DocumentBytes))
	}
	t.end()
	return err
}

func printLog(out *output, r journal.Report) {
	t := out.table()
	t.row("Log", fmt.Sprintf("%s, format %d, generation %d", r.LogID, r.FormatVersion, r.Generation))
	for _, file := range r.Files {
		t.row(file.Name, fmt.Sprintf("%s, %d bytes", file.State, file.Size))
	}
	switch {
	case r.InUse:
		t.row("Last stop", "none: a program holds the log")
	case r.Orderly:
		t.row("Last stop", "orderly")
	default:
		t.row("Last stop", "not orderly")
	}
	t.row("Last syncpoint", fmt.Sprintf("%s, with %s, and %s after it",
		moment(r.SyncpointAt), count(r.SyncpointProcesses, "process", "processes"), count(r.Replayed, "record", "records")))
	if r.TornBytes > 0 {
		t.row("Unfinished write", fmt.Sprintf("%d bytes at offset %d, never acknowledged: opening trims them", r.TornBytes, r.Bytes))
	}
	t.row("Open processes", strconv.Itoa(r.Live))
	t.end()
}

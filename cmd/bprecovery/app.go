package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/config"
)

// app holds what all commands share: the common flags, and where output goes.
type app struct {
	configDir string
	set       []string
	json      bool
	verbose   bool

	out    *output
	stderr *console
	// log is nil until the command line has been accepted.
	log *zap.Logger
}

func newApp() *app {
	return &app{out: newOutput(os.Stdout), stderr: newConsole(os.Stderr)}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "bprecovery",
		Short: "Find what a crash left unfinished, and bring it back",
		Long: `bprecovery finds the business processes that a crash left unfinished, in a SQL
table, a recovery log or Temporal, and brings each one back.

Exit status: 0 done; 1 could not do it; 2 wrong usage or configuration; 3 the pass
ended, but left processes that are failed, manual, stored or blocked.`,
		Example: `  bprecovery demo                 # see it work, with nothing to set up
  bprecovery recover --dry-run    # what would happen to your processes
  bprecovery recover --drain      # recover them all
  bprecovery worker               # keep recovering`,
		Version:          readVersion().Version,
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.log = newLogger(a.stderr, a.json, a.verbose) },
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.configDir, "config", ".", "read bprecovery.properties, customer_overrides.properties and .env from `DIR`")
	flags.StringArrayVar(&a.set, "set", nil, "a setting for this command alone, as `key=value` (repeatable)")
	flags.BoolVar(&a.json, "json", false, "print the result, and any log lines, as JSON")
	flags.BoolVar(&a.verbose, "verbose", false, "also log the Temporal SDK's lines and debugging lines")
	cobra.CheckErr(root.MarkPersistentFlagDirname("config"))

	cobra.EnableCommandSorting = false
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	section("Set up", a.demoCommand(), a.initCommand(), a.checkCommand(), a.configCommand(), a.sqlCommand())
	section("Recover", a.recoverCommand(), a.workerCommand(), a.triggerCommand())
	section("Operate", a.statusCommand(), a.failedCommand(), a.pauseCommand(), a.resumeCommand(),
		a.setCommand(), a.unsetCommand(), a.storeCommand(), a.forwardCommand(), a.journalCommand())
	root.AddCommand(a.versionCommand(), demoServiceCommand())
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.HasSubCommands() && !command.Runnable() {
			command.Args, command.RunE = cobra.ArbitraryArgs, needSubcommand
		}
	}
	return root
}

func (a *app) execute(ctx context.Context) error {
	command, err := a.root().ExecuteContextC(ctx)
	if err != nil && a.log == nil {
		return usage("%w\nsee `%s --help`", err, command.CommandPath())
	}
	if unwritten := a.out.Flush(); unwritten != nil {
		return errors.New("the result could not be written: " + unwritten.Error())
	}
	return err
}

// needSubcommand replaces cobra's answer to a mistyped subcommand, which is help and status 0.
func needSubcommand(command *cobra.Command, _ []string) error {
	var names []string
	for _, sub := range command.Commands() {
		names = append(names, sub.Name())
	}
	return usage("`%s` needs one of: %s", command.CommandPath(), strings.Join(names, ", "))
}

// unlimited is arguments' most for a command that takes any number.
const unlimited = -1

// arguments checks their number. Unlike cobra's checks it does not repeat them:
// a stray one is often a setting that lacks its --set, password and all.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", command.UseLine())
		case most != unlimited && len(args) > most:
			return fmt.Errorf("too many arguments (each setting needs its own --set): %s", command.UseLine())
		}
		if slices.Contains(args, "") {
			return fmt.Errorf("an argument is empty: %s", command.UseLine())
		}
		return nil
	}
}

// refuseEmpty keeps a flag whose shell variable was not set from counting as absent.
func refuseEmpty(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := command.Flags().Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return usage("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// settings loads the local settings, and warns of what it ignored.
func (a *app) settings() (*config.Config, error) {
	settings, err := config.Load(config.Inputs{Dir: a.configDir, Environ: os.Environ(), Set: a.set})
	if err != nil {
		return nil, usageError{err}
	}
	for _, warning := range settings.Warnings {
		a.log.Warn(warning)
	}
	return settings, nil
}

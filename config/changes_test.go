package config

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

func TestOnlyPoolAndRetrySettingsChangeAtRunTime(t *testing.T) {
	var allowed []string
	for _, k := range keys {
		if name, err := RuntimeKey(strings.ToUpper(k.name)); err == nil {
			allowed = append(allowed, name)
		} else {
			wantProblem(t, err, k.name, "run time")
		}
	}
	equal(t, allowed, strings.Fields(`maxAutorecoveryCount numberOfThreads batchSize maxRate sweepInterval maxRecoveries
		asyncRetryCount asyncRetryDelay timeout retryOn retryCount retryDelay transaction storeAfter continueOnError`))
}

func TestParseChanges(t *testing.T) {
	changes, err := ParseChanges([]string{"BATCHSIZE= 5", "Process.Order.Item.retrycount=0", "module.EU.asyncRetryCount=2"})
	equal(t, err, nil)
	equal(t, changes, process.Overrides{"batchSize": "5", "process.order.item.retryCount": "0", "module.eu.asyncRetryCount": "2"})
	for arg, key := range map[string]string{
		"process.a.token=hunter2": "process.a.token", "retryCount=-1": "retryCount", "retryOn=": "retryOn", "timeout": "timeout", "batch=1": "batch",
	} {
		changes, err := ParseChanges([]string{"maxRate=1", arg})
		wantProblem(t, err, key)
		equal(t, changes, nil)
	}
}

func TestOverrideLeavesItsBaseAlone(t *testing.T) {
	base := process.Settings{MaxRate: 5, Modules: map[string]int{"EU": 1}, Types: map[string]process.TypeSettings{
		"Order": {Target: process.Func(func(context.Context, process.Call) error { return nil }), RetryCount: new(1)},
	}}
	changed, err := Override(base, process.Overrides{"maxRate": "none", "process.order.retryCount": "7", "module.eu.asyncRetryCount": "0"})
	equal(t, err, nil)
	equal(t, changed.MaxRate, 0)
	equal(t, changed.Modules, map[string]int{"EU": 0})
	equal(t, len(changed.Types), 1)
	equal(t, changed.Policy("order").Retry.Count, 7)
	equal(t, changed.Policy("order").Target != nil, true)
	equal(t, []int{base.Modules["EU"], *base.Types["Order"].RetryCount}, []int{1, 1})

	_, err = Override(base, process.Overrides{"level": "terminate"})
	wantProblem(t, err, "level")
}

func TestHidden(t *testing.T) {
	c := files{baseFile: "batchSize=5\ntimeout=60\nprocess.A.retryCount=1"}.mustLoad(t, nil)
	equal(t, c.Hidden(process.Overrides{"batchSize": "6", "timeout": "1m", "maxRate": "1", "process.a.retryCount": "2"}),
		[]Value{{"batchSize", "5", "bprecovery.properties:1"}, {"process.a.retryCount", "1", "bprecovery.properties:3"}})
}

func TestValidate(t *testing.T) {
	equal(t, Validate(process.Settings{}), nil)
	equal(t, Validate(process.Settings{MaxRate: 1e7, SweepInterval: new(time.Duration(0)), AsyncRetryDelay: new(5 * time.Microsecond)}), nil)
	type types = map[string]process.TypeSettings
	for key, s := range map[string]process.Settings{
		"numberOfThreads":          {NumberOfThreads: process.MaxThreads + 1},
		"maxRate":                  {MaxRate: math.NaN()},
		"sweepInterval":            {SweepInterval: new(-time.Second)},
		"timeout":                  {Defaults: process.TypeSettings{Timeout: 30}},
		"module.m.asyncRetryCount": {Modules: map[string]int{"m": -1}},
		"process.A.level":          {Types: types{"A": {Level: "Resume"}}},
		"process.a.retryCount":     {Types: types{"a": {RetryCount: new(-1)}}},
		`process."a"`:              {Types: types{"a": {}, "A": {}}},
		`process."*"`:              {Types: types{"*": {}}},
	} {
		wantProblem(t, Validate(s), key)
	}
}

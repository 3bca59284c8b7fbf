package process

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// RetryPolicy says which faults are retried, how often and when.
type RetryPolicy struct {
	On RetryOn `json:"retryOn"`
	// Count excludes the first call.
	Count int `json:"retryCount"`
	// Delay comes before the first retry. Each later one is Backoff times the one before.
	Delay   time.Duration `json:"retryDelay"`
	Backoff float64       `json:"backoff"`
	// Origin names the setting that decided the policy.
	Origin string `json:"origin"`
}

// Next says whether a process is retried after its nth fault, and after what delay.
func (p RetryPolicy) Next(n int, kind FaultKind) (time.Duration, bool) {
	covered := p.On == RetryAny ||
		p.On == RetryModeled && kind == FaultModeled ||
		p.On == RetryUnmodeled && kind != FaultModeled
	if !covered || n > p.Count {
		return 0, false
	}
	return p.After(n), true
}

// After returns the delay that follows the nth fault.
func (p RetryPolicy) After(n int) time.Duration {
	return time.Duration(min(float64(p.Delay)*math.Pow(p.Backoff, float64(n-1)), float64(MaxRetryDelay)))
}

func (p RetryPolicy) String() string {
	if p.On == RetryNever {
		return "never repeated"
	}
	if p.Count == 0 {
		return "no retries"
	}
	retries, faults, pace := "retries", string(p.On)+" faults", "every "+p.Delay.String()
	if p.Count == 1 {
		retries = "retry"
	}
	if p.On == RetryAny {
		faults = "any fault"
	}
	if p.Backoff > 1 {
		pace = "after " + p.Delay.String() + ", doubling"
	}
	return fmt.Sprintf("%d %s of %s, %s", p.Count, retries, faults, pace)
}

// Policy is everything that is decided for one process type.
type Policy struct {
	Target          Target        `json:"-"`
	Level           Level         `json:"level"`
	Retry           RetryPolicy   `json:"retry"`
	Timeout         time.Duration `json:"timeout"`
	Transaction     Transaction   `json:"transaction"`
	StoreAfter      int           `json:"storeAfter"`
	ContinueOnError bool          `json:"continueOnError"`
	MaxRecoveries   int           `json:"maxRecoveries"`
}

// Policy resolves the settings for one type. It is the only place that does.
func (s Settings) Policy(processType string) Policy {
	own, _ := lookup(s.Types, processType)
	p := Policy{
		Target:          own.Target,
		Retry:           s.retryPolicy(processType, own),
		Timeout:         cmp.Or(own.Timeout, s.Defaults.Timeout, 30*time.Second),
		Transaction:     cmp.Or(own.Transaction, s.Defaults.Transaction, RequiresOwn),
		StoreAfter:      *cmp.Or(own.StoreAfter, s.Defaults.StoreAfter, new(10)),
		ContinueOnError: *cmp.Or(own.ContinueOnError, s.Defaults.ContinueOnError, new(false)),
		MaxRecoveries:   cmp.Or(s.MaxRecoveries, 3),
		Level:           cmp.Or(own.Level, s.Defaults.Level, LevelResume),
	}
	if p.Target == nil {
		p.Target = s.Defaults.Target
	}
	if p.Target == nil && p.Level != LevelTerminate {
		p.Level = LevelManual
	}
	if p.Retry.On == RetryNever {
		p.Transaction = RequiresOwn
	}
	return p
}

func (s Settings) retryPolicy(processType string, own TypeSettings) RetryPolicy {
	if own.mediates() || s.Defaults.mediates() {
		p := RetryPolicy{
			On:      cmp.Or(own.RetryOn, s.Defaults.RetryOn, RetryUnmodeled),
			Count:   *cmp.Or(own.RetryCount, s.Defaults.RetryCount, new(0)),
			Delay:   *cmp.Or(own.RetryDelay, s.Defaults.RetryDelay, new(time.Second)),
			Backoff: 1,
			Origin:  "mediation",
		}
		if own.mediates() {
			p.Origin = "mediation of process." + processType
		}
		if p.On == RetryNever {
			p.Count = 0
		}
		return p
	}
	p := RetryPolicy{
		On:      RetryUnmodeled,
		Count:   s.AsyncRetryCount,
		Delay:   *cmp.Or(s.AsyncRetryDelay, new(time.Second)),
		Backoff: 2,
		Origin:  "asyncRetryCount",
	}
	module := cmp.Or(own.Module, s.Defaults.Module)
	if count, ok := lookup(s.Modules, module); ok {
		p.Count, p.Origin = count, "module."+module+".asyncRetryCount"
	}
	return p
}

func (t TypeSettings) mediates() bool {
	return t.RetryOn != "" || t.RetryCount != nil || t.RetryDelay != nil
}

// OtherTypes stands, in Policies, for every type that has no settings of its own.
const OtherTypes = "*"

// Policies returns the policy of each named type and of OtherTypes.
func (s Settings) Policies() map[string]Policy {
	policies := map[string]Policy{OtherTypes: s.Policy(OtherTypes)}
	for name := range s.Types {
		policies[name] = s.Policy(name)
	}
	return policies
}

// CommitsBetween says whether recovery commits between a call under p and the next one.
func (p Policy) CommitsBetween(next Policy) bool {
	return p.Transaction == CommitAfter || p.Transaction == RequiresOwn ||
		next.Transaction == CommitBefore || next.Transaction == RequiresOwn
}

// TypeSet is a set of process types that may be given by what it leaves out.
type TypeSet struct {
	// All says whether a type that is not among the Exceptions is in the set.
	All bool
	// Exceptions are folded and sorted.
	Exceptions []string
}

// Has reports whether the type is in the set.
func (t TypeSet) Has(processType string) bool {
	return t.All != slices.Contains(t.Exceptions, Fold(processType))
}

// ContinuingOnError returns the types whose failed events hold nothing back.
func (s Settings) ContinuingOnError() TypeSet {
	set := TypeSet{All: s.Policy(OtherTypes).ContinueOnError}
	for name := range maps.Keys(s.Types) {
		if s.Policy(name).ContinueOnError != set.All {
			set.Exceptions = append(set.Exceptions, Fold(name))
		}
	}
	slices.Sort(set.Exceptions)
	return set
}

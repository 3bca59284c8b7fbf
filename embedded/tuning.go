package embedded

import (
	"time"

	"go.temporal.io/server/common/dynamicconfig"
)

// tuning fits a server that is made for a cluster with many tenants to one
// machine and one user.
func tuning() dynamicconfig.StaticClient {
	settings := dynamicconfig.StaticClient{
		// Each saves a trip through matching.
		dynamicconfig.EnableActivityEagerExecution.Key(): true,
		dynamicconfig.EnableEagerWorkflowStart.Key():     true,

		dynamicconfig.FrontendEnableUpdateWorkflowExecution.Key(): true,

		// By default no timer, and no retry, fires sooner than a second after it was set.
		dynamicconfig.TimerProcessorMaxTimeShift.Key(): 10 * time.Millisecond,

		// With more, a task may wait in one partition while the pollers are in another.
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,

		// A command may start the same workflow id again within the default's second.
		dynamicconfig.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),

		// A search attribute can be used as soon as it is registered.
		dynamicconfig.ForceSearchAttributesCacheRefreshOnRead.Key(): true,

		// This one reports to a host of Temporal's.
		dynamicconfig.EnableServerVersionCheck.Key(): false,
	}

	// There is no other tenant to protect, and a limit that is met costs a back-off.
	const unlimited = 1_000_000
	for _, limit := range []dynamicconfig.GenericSetting{
		dynamicconfig.FrontendRPS,
		dynamicconfig.FrontendMaxNamespaceRPSPerInstance,
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance,
		dynamicconfig.FrontendMaxConcurrentLongRunningRequestsPerInstance,
		dynamicconfig.FrontendPersistenceMaxQPS,
		dynamicconfig.HistoryRPS,
		dynamicconfig.HistoryPersistenceMaxQPS,
		dynamicconfig.MatchingRPS,
		dynamicconfig.MatchingPersistenceMaxQPS,
	} {
		settings[limit.Key()] = unlimited
	}

	// These say how often history looks for new tasks. At the default of 20 a
	// second, each step of a busy workflow waits up to 50 ms.
	const pollsPerSecond = 1000
	settings[dynamicconfig.TransferProcessorMaxPollRPS.Key()] = pollsPerSecond
	settings[dynamicconfig.TimerProcessorMaxPollRPS.Key()] = pollsPerSecond
	return settings
}

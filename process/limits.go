package process

import "time"

// The limits of the product. A setting past its limit is refused.
const (
	MaxPool       = 100_000_000 // maxAutorecoveryCount
	MaxThreads    = 1000        // numberOfThreads: Temporal allows a run 2,000 pending activities
	MaxBatchSize  = 1000        // batchSize
	MaxRetryCount = 1000        // retryCount, asyncRetryCount and maxRecoveries

	MaxIDBytes       = 1024     // a process with a longer id is skipped
	MaxTypeBytes     = 255      // a process with a longer type becomes a failed event
	MaxDocumentBytes = 16 << 20 // so does one with a larger document
	MaxCauseBytes    = 4096     // a failed event's cause is cut here

	MaxTimeout    = 24 * time.Hour  // timeout
	MaxRetryDelay = 24 * time.Hour  // retryDelay and asyncRetryDelay, which also stops doubling here
	MaxRetryAfter = 5 * time.Minute // a longer Retry-After counts as this
	// MaxWaitInPass is how far ahead a retry may be due and still be awaited by
	// the running pass. One due later is stored for a later pass.
	MaxWaitInPass = time.Minute
	// MaxRetryingInPass is how long one RetryBatch goes on. Retries that are left
	// then are stored for a later pass, so that new orphans do not wait for them.
	MaxRetryingInPass = 5 * time.Minute
	// MaxStoredTypes is how many types a pass switches to store before it lists no more.
	MaxStoredTypes = 1000
)

// Lease is how long a claim outlives its holder's last renewal.
const Lease = 8 * time.Second

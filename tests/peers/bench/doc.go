// Package bench is the program behind scripts/bench. It times bprecovery beside
// its peers and its limits, on the testbed's real servers, and prints one table.
//
// # Method
//
// A trial is one piece of work on a fresh database. Each run makes every trial
// once, so both sides of a row are measured in turns, and a row compares their
// medians. A trial counts only if every process was recovered exactly once, by
// the handler's record of calls or by a counter that the UPDATE raises.
//
// A command is timed from its start to its exit, with Temporal already running.
// That includes connecting, and creating the side table. Temporal (the embedded
// server, as a process of its own), the database, the handler and the command
// share one machine. PostgreSQL has its default settings, with fsync on, is
// reached over loopback with no TLS, and is checkpointed before each timing. The
// table has the recommended index. "Tuned" is batchSize=100 with
// transaction=participates.
//
// # The peers
//
// Each peer runs as a process of its own, on the same PostgreSQL, and makes the
// same UPDATE of the same table for each process as our statement target. A
// first instance starts 10,000 processes and is killed with SIGKILL while all
// are open. A second is timed from its start until its own tables say that all
// have finished. Its schema already exists, its tables were just vacuumed, it
// logs only errors, and it does not stop in an orderly way.
//
// DBOS Transact has a pinned ApplicationVersion, SkipMigrations, and one pool of
// 20 connections. The UPDATE is a RunAsTransaction on that pool, so it commits
// with its checkpoint and takes effect exactly once, as ours does. DBOS recovers
// only what it started itself, and knows its orphans by their executor's id, so
// it needs no claims or leases. It runs all of them at once, with no bound but
// the pool, and has no second server to record them in. The "no step" rows make
// the UPDATE straight from the workflow: that is as fast as DBOS goes, and a
// crash may repeat it.
//
// River has 2,000 workers, 20 connections, the least FetchCooldown (1 ms), a
// FetchPollInterval of 10 ms and a retry policy with no delay. JobTimeout and
// RescueStuckJobsAfter (by default an hour) are 3 s, which pass before the timing
// starts. TestOnly takes away the random waits before its rescuer and scheduler
// start, and the killed instance was no leader, so no term has to run out. River
// too recovers only its own jobs. It completes them in bulk, apart from the
// UPDATE, so a crash may repeat that: this is its fastest way, and promises less
// than ours. Rescued jobs wait for its scheduler, which runs at the start and
// then every 5 s, and has no setting. Most of River's time is that wait. The "no
// schedule" row shows its work alone, by starting a second client as soon as the
// rescue is done.
//
// The journal's rows come from the Go benchmarks in the folder above, and the
// temporal source's from BenchmarkResumeFailedWorkflows in tests.
//
// # Floors
//
// These explain a miss. They are the parts of a pass with none of bprecovery:
// as many eager activities in one bare workflow, on a worker that is already
// running; the UPDATEs, each committed by itself on 10 connections; and the
// handler's sleep, as long as it really takes.
package bench

// Package process is bprecovery's vocabulary: what a process is, where one is
// found (Source), what brings it back (Target), under which policy, and how a
// pass reports on it. It does no I/O and imports nothing else of bprecovery.
package process

// Package peers holds the benchmarks that run bprecovery beside other products.
// It is a module of its own, so that no user of bprecovery depends on them.
package peers

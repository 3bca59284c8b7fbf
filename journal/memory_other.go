//go:build !linux

package journal

func adviseHugePages([]byte) {}

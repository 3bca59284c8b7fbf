package journal

import "syscall"

// adviseHugePages is for a large buffer that is about to be filled. Taking its
// memory in small pages costs three times as much as the reading does.
func adviseHugePages(buffer []byte) {
	_ = syscall.Madvise(buffer, syscall.MADV_HUGEPAGE) // it is only advice
}

// Package journal is a recovery log: a Go program records that a process has
// begun, each step that it completes, and its end, and after a crash finds
// exactly the processes that were left open. Each call returns once its record
// is on disk, and concurrent calls share a sync.
//
// # Files
//
// Two files, recoverylog1.bin and recoverylog2.bin, take turns. The active one
// holds a syncpoint, which is the whole live state, and every record since.
// Each new syncpoint goes into the other file while writers carry on, and then:
//
//  1. writers are held, and the records that they made meanwhile are added and synced;
//  2. that file's header is made active, with the next generation, and synced;
//  3. the old file's header is made retired, and synced; writers go on.
//
// So an active file always holds every acknowledged record, and a file is
// overwritten only while it is retired. If a crash leaves both active, the later
// generation counts. A retired file with no active one beside it proves a loss.
//
// # Format, version 1
//
// Integers are little-endian, times are Unix nanoseconds, and
// checksums are CRC-32C. A file starts with its header:
//
//	offset  size
//	     0     8  "BPRECLOG"
//	     8     4  format version
//	    12     4  role: 1 active, 2 active and written by an orderly close, 3 retired
//	    16    16  the log's random id, the same in both files
//	    32     8  generation: one more at each change of file
//	    40     8  salt: random, new each time the file is filled
//	    48     8  the offset up to which the file was synced before this header was written
//	    56     8  how many processes the syncpoint holds
//	    64     8  the highest process id given out before the syncpoint
//	    72     8  the session that wrote the syncpoint
//	    80     8  the time of the syncpoint
//	    88     4  checksum of bytes 0 to 87
//	    92  4004  zeros, so that no frame shares a disk block with the header
//
// Frames follow from offset 4096, without gaps, and then preallocated zeros:
//
//	+----------+------------+--------------+------------------------+
//	| salt (8) | length (8) | checksum (4) | records (length bytes) |
//	+----------+------------+--------------+------------------------+
//
// The checksum covers the salt, the length and the records, and starts from the
// low 32 bits of the frame's offset. A frame of an earlier generation, or one
// quoted inside a document, is therefore never taken for a new one.
//
// A transaction lies within one frame. Past the header's synced offset, a frame
// is written only when the one before it is on disk. So a bad frame is a torn
// tail if it lies past that offset and no good frame follows it; any other is damage.
//
// A record, and its body by kind. A field with no size takes the rest:
//
//	+----------+--------+------------+---------------------+
//	| kind (1) | id (8) | length (4) | body (length bytes) |
//	+----------+--------+------------+---------------------+
//
//	1 put     latest id (8) | m (4) | n (4) | origin (m) | progress (n) | attachment
//	2 step    progress
//	3 attach  attachment
//	4 end     nothing
//	5 opened  nothing; the id is the number of the session that starts
//
//	origin    time of beginning (8) | m (1) | n (2) | type (m) | sequence key (n) | document
//	progress  session (8) | revision (8) | time (8) | step
//
// A put begins a process, or replaces it in a restart. Its id is the one that
// the process began with; the latest id differs from that after a restart. A
// syncpoint is one put for each open process, in order of id.
package journal

package sqlsource_test

import (
	"testing"
	"time"
)

func TestADeadNodesRowsBeyondDoubt(t *testing.T) {
	onEach(t, func(s *shop) {
		s.wantSetting(s.orders(0).open().DeclareDead(s.Context(), "web-1"), "sql.ownerColumn")
		s.options.OwnerColumn = "owner"
		second := time.Now().Add(-time.Minute).Truncate(time.Second)
		// The first two were written within that second, but only the second is known to be from its first half.
		s.exec("INSERT INTO orders (id, status, owner, updated_at) VALUES (1, 'open', 'web-1', %d), (2, 'open', 'web-1', %d), (3, 'open', 'web-1', %d),"+
			" (4, 'open', 'web-1', %d), (5, 'open', 'web-2', %[4]d), (6, 'open', NULL, %[4]d), (7, 'open', '', %[4]d)",
			second.Unix(), second.UnixMilli()+1, second.UnixMilli(), second.Unix()-1)
		declared, err := s.open().HoldNode(s.Context(), "web-1", "new", second.Add(900*time.Millisecond), true)
		s.equal("HoldNode", []any{declared, err}, []any{true, nil})
		s.equal("orphans", s.orphans(), "[4 2]")

		s.must(s.DeclareDead(s.Context(), "web-1"))
		s.exec("INSERT INTO orders (id, status, owner, updated_at) VALUES (8, 'open', 'web-1', %d)", time.Now().UnixMilli()+1)
		s.equal("after a declaration", s.orphans(), "[4 1 3 2]")
		_, err = s.HoldNode(s.Context(), "web-1", "new", second, true)
		s.must(err)
		s.equal("after an earlier one", s.orphans(), "[4 1 3 2]")
	})
}

func TestOverlappingInstances(t *testing.T) {
	onEach(t, func(s *shop) {
		s.options.OwnerColumn = "owner"
		now := time.Now()
		s.orders(2).exec("UPDATE orders SET owner = 'web-1', updated_at = CASE id WHEN 1 THEN %d ELSE %d END", now.Add(-90*time.Second).UnixMilli(), now.UnixMilli())
		s.open()
		hold := func(instance string, age time.Duration) bool {
			declared, err := s.HoldNode(s.Context(), "web-1", instance, now.Add(-age), true)
			s.must(err)
			return declared
		}
		s.equal("the old one declares", hold("old", 2*time.Minute), true)
		s.equal("the new one declares beside it", hold("new", time.Minute), false)
		s.equal("orphans", s.orphans(), "[]")
		s.exec("UPDATE bprecovery_state_nodes SET bp_until = %d WHERE bp_instance = 'old'", now.UnixMilli()-1000)
		s.equal("the new one declares after its lease", hold("new", time.Minute), true)
		s.equal("orphans", s.orphans(), "[1]")
	})
}

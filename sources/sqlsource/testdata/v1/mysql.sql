CREATE TABLE bprecovery_state (
  bp_table   varbinary(600) NOT NULL,
  bp_id      varbinary(1024) NOT NULL,
  bp_phase   varbinary(32) NOT NULL,
  bp_token   varbinary(32) NOT NULL,
  bp_at      bigint NOT NULL,
  bp_until   bigint NOT NULL,
  bp_type    varbinary(600) NOT NULL,
  bp_state   longblob NOT NULL,
  bp_step    longblob NOT NULL,
  bp_restore longblob NOT NULL,
  bp_vouched varbinary(32) NOT NULL,
  bp_record  longblob NOT NULL,
  PRIMARY KEY (bp_table, bp_id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;
CREATE TABLE bprecovery_state_nodes (
  bp_table    varbinary(600) NOT NULL,
  bp_node     varbinary(600) NOT NULL,
  bp_instance varbinary(32) NOT NULL,
  bp_since    bigint NOT NULL,
  bp_until    bigint NOT NULL,
  PRIMARY KEY (bp_table, bp_node, bp_instance)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;
CREATE TABLE bprecovery_state_version (
  bp_version bigint NOT NULL PRIMARY KEY,
  bp_id      varbinary(32) NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

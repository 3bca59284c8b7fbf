CREATE TABLE bprecovery_state (
  bp_table   text COLLATE "C" NOT NULL,
  bp_id      text COLLATE "C" NOT NULL,
  bp_phase   text COLLATE "C" NOT NULL,
  bp_token   text COLLATE "C" NOT NULL,
  bp_at      bigint NOT NULL,
  bp_until   bigint NOT NULL,
  bp_type    text COLLATE "C" NOT NULL,
  bp_state   text COLLATE "C" NOT NULL,
  bp_step    text COLLATE "C" NOT NULL,
  bp_restore text COLLATE "C" NOT NULL,
  bp_vouched text COLLATE "C" NOT NULL,
  bp_record  text COLLATE "C" NOT NULL,
  PRIMARY KEY (bp_table, bp_id)
);
CREATE TABLE bprecovery_state_nodes (
  bp_table    text COLLATE "C" NOT NULL,
  bp_node     text COLLATE "C" NOT NULL,
  bp_instance text COLLATE "C" NOT NULL,
  bp_since    bigint NOT NULL,
  bp_until    bigint NOT NULL,
  PRIMARY KEY (bp_table, bp_node, bp_instance)
);
CREATE TABLE bprecovery_state_version (
  bp_version bigint NOT NULL PRIMARY KEY,
  bp_id      text COLLATE "C" NOT NULL
);

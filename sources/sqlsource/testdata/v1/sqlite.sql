CREATE TABLE bprecovery_state (
  bp_table   text NOT NULL,
  bp_id      text NOT NULL,
  bp_phase   text NOT NULL,
  bp_token   text NOT NULL,
  bp_at      bigint NOT NULL,
  bp_until   bigint NOT NULL,
  bp_type    text NOT NULL,
  bp_state   text NOT NULL,
  bp_step    text NOT NULL,
  bp_restore text NOT NULL,
  bp_vouched text NOT NULL,
  bp_record  text NOT NULL,
  PRIMARY KEY (bp_table, bp_id)
) WITHOUT ROWID;
CREATE TABLE bprecovery_state_nodes (
  bp_table    text NOT NULL,
  bp_node     text NOT NULL,
  bp_instance text NOT NULL,
  bp_since    bigint NOT NULL,
  bp_until    bigint NOT NULL,
  PRIMARY KEY (bp_table, bp_node, bp_instance)
) WITHOUT ROWID;
CREATE TABLE bprecovery_state_version (
  bp_version bigint NOT NULL PRIMARY KEY,
  bp_id      text NOT NULL
) WITHOUT ROWID;

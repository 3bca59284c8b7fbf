INSERT INTO bprecovery_state_version VALUES (1, '0123456789abcdef0123456789abcdef');
INSERT INTO bprecovery_state VALUES ('TABLE_KEY', '1', 'calling', 'T1', 1700000000000, 1700000008000, 'orders', 'open', '', '', '',
  '{"phase":"calling","progress":{},"type":"orders","at":"2023-11-14T22:13:20Z","key":"key1","run":"pass-1","token":"T1","alone":true}');
INSERT INTO bprecovery_state VALUES ('TABLE_KEY', '2', 'waiting', 'T2', 1700000000000, 1700000060000, 'orders', 'open', '', '', '',
  '{"phase":"waiting","progress":{},"type":"orders","at":"2023-11-14T22:13:20Z","key":"key2","faults":2,"code":"timeout","resubmission":{"restart":true,"as":"refund"}}');
INSERT INTO bprecovery_state VALUES ('TABLE_KEY', '3', 'recovered', 'T3', 1700000000000, 0, 'orders', 'open', '', '', '',
  '{"phase":"recovered","progress":{},"type":"orders","at":"2023-11-14T22:13:20Z","key":"key3","run":"pass-1","token":"T3","outcome":"resumed","recoveries":1,"unmarked":true}');
INSERT INTO bprecovery_state VALUES ('TABLE_KEY', '4', 'failed', 'T4', 1700000000000, 0, 'orders', 'failed', '', 'open', '',
  '{"phase":"failed","progress":{},"type":"orders","at":"2023-11-14T22:13:20Z","key":"key4","run":"pass-1","token":"T4","outcome":"failed","faults":1,"code":"HTTP 500","cause":"HTTP 500: down"}');
INSERT INTO bprecovery_state VALUES ('TABLE_KEY', '5', 'terminated', '', 1700000000000, 0, 'orders', 'open', '', '', '',
  '{"phase":"terminated","progress":{},"type":"orders","at":"2023-11-14T22:13:20Z","outcome":"terminated"}');
INSERT INTO bprecovery_state_nodes VALUES ('TABLE_KEY', 'web-1', '', 4102444800000, 4102444800000), ('TABLE_KEY', 'web-1', 'I1', 1700000000000, 1700000008000);

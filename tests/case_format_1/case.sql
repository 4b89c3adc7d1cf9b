PRAGMA application_id = 1718183788;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    subject BLOB NOT NULL,
    made TEXT NOT NULL,
    undone TEXT,
    json TEXT NOT NULL
);
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    location BLOB NOT NULL,  -- of the file on disk
    member BLOB NOT NULL,  -- empty, or the rest of the path, such as !/b.jpg
    retired INTEGER NOT NULL DEFAULT 0,  -- its own id, once other content has taken its place
    is_gone INTEGER NOT NULL DEFAULT 0,
    path BLOB NOT NULL,
    run INTEGER NOT NULL REFERENCES runs,
    settings INTEGER NOT NULL REFERENCES shared,
    stamp TEXT NOT NULL,  -- size and times on disk
    is_settled INTEGER NOT NULL,  -- 0 if it must be read again even with the same stamp
    sha256 BLOB,
    subject BLOB NOT NULL,  -- of decisions: the SHA-256, or that of its place if it has none
    content BLOB,  -- the same for all files that may share this verdict
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    is_alert INTEGER NOT NULL,
    score REAL,
    members INTEGER,
    only_sums_up INTEGER NOT NULL,  -- a container with no finding or fault of its own
    was_flagged INTEGER NOT NULL,  -- by the model
    has_glimpses INTEGER NOT NULL,
    -- These five obey decisions.
    verdict TEXT,
    rank BLOB NOT NULL,  -- sorts the worst first
    flagged INTEGER,
    severity INTEGER NOT NULL,
    labels TEXT NOT NULL,  -- each between commas
    provenance INTEGER NOT NULL REFERENCES shared,
    result TEXT NOT NULL,  -- JSON, without the path, the provenance and fields at their default
    reviewed TEXT,  -- the same once decisions are obeyed, if any bears on it
    UNIQUE (location, member, retired)
);
INSERT INTO "files" VALUES(2,X'2F6D6E742F657868696269742F636166EDB3A92E6A7067',X'',0,0,X'657868696269742F636166EDB3A92E6A7067',1,1,'31052 1798903591390566859 1798903591390566859',1,X'31A04247A7CF0C1D6BCAF977018D3EBCB251A200685000C7A4702717784C58C3',X'31A04247A7CF0C1D6BCAF977018D3EBCB251A200685000C7A4702717784C58C3',X'31A04247A7CF0C1D6BCAF977018D3EBCB251A200685000C7A4702717784C58C3','image','ok',1,0.0362,NULL,0,1,0,NULL,X'8000000080000000800000008098968080002710800027107FFFFE96',1,0,'',2,'{"kind":"image","status":"ok","flagged":true,"score":0.0362,"width":480,"height":320,"not_assessed":["sexual activity","sex toys"],"coverage":{"frames":1,"longest_gap":0.0},"alerts":[{"list":"wanted.txt"}],"size":31052,"modified":"2027-01-02T15:26:31.390567+00:00","accessed":"2027-01-02T15:26:31.390404+00:00","changed":"2027-01-02T15:26:31.390567+00:00","md5":"ebee8640c80e62c419302a5f5afbdd5b","sha1":"9792c35fcdef2ddfe2c911bea732422a5b790749","sha256":"31a04247a7cf0c1d6bcaf977018d3ebcb251a200685000c7a4702717784c58c3"}',NULL);
INSERT INTO "files" VALUES(3,X'2F6D6E742F657868696269742F612E7A6970',X'212F622E706466212F746578742E747874',0,0,X'657868696269742F612E7A6970212F622E706466212F746578742E747874',1,1,'469 1798903591391389845 1798903591391389845',1,X'BCCD4667001683AB16AAB5F9635AE08BCBC9DB947412458AF74DCB3BA5FCB96B',X'BCCD4667001683AB16AAB5F9635AE08BCBC9DB947412458AF74DCB3BA5FCB96B',X'BCCD4667001683AB16AAB5F9635AE08BCBC9DB947412458AF74DCB3BA5FCB96B','text','ok',0,0.0016,NULL,0,0,0,NULL,X'8000271080002710800000008098968080002710800027107FFFFFF0',0,0,'',3,'{"kind":"text","status":"ok","flagged":false,"score":0.0016,"size":89,"md5":"e61f483c49db4156da605de1ed908c85","sha1":"566643200e0187a190284c1357b76d5db26b9512","sha256":"bccd4667001683ab16aab5f9635ae08bcbc9db947412458af74dcb3ba5fcb96b"}',NULL);
INSERT INTO "files" VALUES(4,X'2F6D6E742F657868696269742F612E7A6970',X'212F622E706466',0,0,X'657868696269742F612E7A6970212F622E706466',1,1,'469 1798903591391389845 1798903591391389845',1,X'422C9FD5E28E11A2939FFFFF52741F2EB661E75DEEC940896A9B501693C79DE7',X'422C9FD5E28E11A2939FFFFF52741F2EB661E75DEEC940896A9B501693C79DE7',NULL,'other','ok',0,0.0016,1,1,0,0,NULL,X'8000271080002710800000008098968080002710800027107FFFFFF0',0,0,'',2,'{"kind":"other","status":"ok","flagged":false,"score":0.0016,"members":1,"size":644,"modified":"2027-01-02T15:26:30+00:00","md5":"87baf83181e15caf7a11dd7490059c18","sha1":"e5d08a1a4799de0d5f0d942978e919d401f546c3","sha256":"422c9fd5e28e11a2939fffff52741f2eb661e75deec940896a9b501693c79de7"}',NULL);
INSERT INTO "files" VALUES(5,X'2F6D6E742F657868696269742F612E7A6970',X'',0,0,X'657868696269742F612E7A6970',1,1,'469 1798903591391389845 1798903591391389845',1,X'5A809E5BB73B3F4BA4F6A5579819779FD1423EBADF997614D6E38701981A3862',X'5A809E5BB73B3F4BA4F6A5579819779FD1423EBADF997614D6E38701981A3862',NULL,'other','ok',0,0.0016,2,1,0,0,NULL,X'8000271080002710800000008098968080002710800027107FFFFFF0',0,0,'',2,'{"kind":"other","status":"ok","flagged":false,"score":0.0016,"members":2,"size":469,"modified":"2027-01-02T15:26:31.391390+00:00","accessed":"2027-01-02T15:26:31.391069+00:00","changed":"2027-01-02T15:26:31.391390+00:00","md5":"fc3df81fb46b2b0034b528d81e3edfb4","sha1":"9447dff419b1b3c5221f6481b8db3398aeba4375","sha256":"5a809e5bb73b3f4ba4f6a5579819779fd1423ebadf997614d6e38701981a3862"}',NULL);
INSERT INTO "files" VALUES(6,X'2F6D6E742F657868696269742F676F6E652E6A7067',X'',0,1,X'657868696269742F676F6E652E6A7067',1,1,'31053 1798903591391069394 1798903591391069394',1,X'5F98D83B588D1715867A2BC3ACEC2B60ABF5F80A0B629FAB3F303BCF12E13DD2',X'5F98D83B588D1715867A2BC3ACEC2B60ABF5F80A0B629FAB3F303BCF12E13DD2',X'5F98D83B588D1715867A2BC3ACEC2B60ABF5F80A0B629FAB3F303BCF12E13DD2','image','ok',0,0.0362,NULL,0,0,0,NULL,X'8000271080002710800000008098968080002710800027107FFFFE96',0,0,'',2,'{"kind":"image","status":"ok","flagged":false,"score":0.0362,"width":480,"height":320,"not_assessed":["sexual activity","sex toys"],"coverage":{"frames":1,"longest_gap":0.0},"size":31053,"modified":"2027-01-02T15:26:31.391069+00:00","accessed":"2027-01-02T15:26:31.391044+00:00","changed":"2027-01-02T15:26:31.391069+00:00","md5":"e88306e099ee73341a6eaa07dc5c9532","sha1":"2fb762cc058ecc1fdc269e66edbbf112a767aed2","sha256":"5f98d83b588d1715867a2bc3acec2b60abf5f80a0b629fab3f303bcf12e13dd2"}',NULL);
INSERT INTO "files" VALUES(7,X'2F6D6E742F657868696269742F6E6F74652E747874',X'',7,0,X'657868696269742F6E6F74652E747874',1,1,'86 1798903591391043615 1798903591391043615',1,X'34C75943EBEE24095BB525E907E99D64FB1843ECDE31285EB8E6039DE9DB678D',X'34C75943EBEE24095BB525E907E99D64FB1843ECDE31285EB8E6039DE9DB678D',X'34C75943EBEE24095BB525E907E99D64FB1843ECDE31285EB8E6039DE9DB678D','text','ok',0,0.0016,NULL,0,0,0,NULL,X'8000271080002710800000008098968080002710800027107FFFFFF0',0,0,'',3,'{"kind":"text","status":"ok","flagged":false,"score":0.0016,"size":86,"modified":"2027-01-02T15:26:31.391044+00:00","accessed":"2027-01-02T15:26:31.391009+00:00","changed":"2027-01-02T15:26:31.391044+00:00","md5":"f5cda7725bb41b4eb0b2dfcf0069e1c5","sha1":"bcdd1adcc23744f33df05503720953cdd37cdb8b","sha256":"34c75943ebee24095bb525e907e99d64fb1843ecde31285eb8e6039de9db678d"}',NULL);
INSERT INTO "files" VALUES(8,X'2F6D6E742F657868696269742F666163652E6A7067',X'',0,0,X'657868696269742F666163652E6A7067',1,1,'39701 1798903591390403634 1798903591390403634',1,X'A7CC9D814CF5CCDFEA92B6F0D5A06B85249A7EF41DC68DBB5E92181CFBC2F39C',X'A7CC9D814CF5CCDFEA92B6F0D5A06B85249A7EF41DC68DBB5E92181CFBC2F39C',X'A7CC9D814CF5CCDFEA92B6F0D5A06B85249A7EF41DC68DBB5E92181CFBC2F39C','image','ok',0,0.821,NULL,0,1,0,NULL,X'80002710800000007FFFD8F07FFFE0A480002710800027107FFFDFEE',1,1,',FACE_FEMALE,',2,'{"kind":"image","status":"ok","flagged":true,"score":0.821,"severity":1,"rank_score":0.8028,"width":400,"height":400,"objects":[{"label":"FACE_FEMALE","score":0.821,"severity":1,"box":[141,81,247,183],"page":0}],"not_assessed":["sexual activity","sex toys"],"coverage":{"frames":1,"longest_gap":0.0},"size":39701,"modified":"2027-01-02T15:26:31.390404+00:00","accessed":"2027-01-02T15:26:31.386364+00:00","changed":"2027-01-02T15:26:31.390404+00:00","md5":"e52ae2a9340d8ff67b1a9806daa120a0","sha1":"cef34453da663a4368542c8055851365f307454b","sha256":"a7cc9d814cf5ccdfea92b6f0d5a06b85249a7ef41dc68dbb5e92181cfbc2f39c"}',NULL);
INSERT INTO "files" VALUES(9,X'2F6D6E742F657868696269742F746F75722E6D7034',X'',0,0,X'657868696269742F746F75722E6D7034',1,1,'122023 1798903591390663725 1798903591390663725',1,X'A8C78ABA4C89FD4C9BCB0FFB7CBDD39FBE07F25588DD191056AC875A7FE1413E',X'A8C78ABA4C89FD4C9BCB0FFB7CBDD39FBE07F25588DD191056AC875A7FE1413E',X'A8C78ABA4C89FD4C9BCB0FFB7CBDD39FBE07F25588DD191056AC875A7FE1413E','video','ok',0,0.8542,NULL,0,1,0,NULL,X'80002710800000007FFFD8F07FFFDF7380002710800027107FFFDEA2',1,1,',FACE_FEMALE,',2,'{"kind":"video","status":"ok","flagged":true,"score":0.8542,"severity":1,"rank_score":0.8333,"width":480,"height":270,"duration":9.0,"flagged_share":0.3333,"timeline":[0.01,0.01,0.01,0.01,0.0,0.0,0.01,0.01,0.09,0.09,0.01,0.01,0.05,0.05,0.09,0.09,0.01,0.01,0.85,0.85,0.84,0.84,0.84,0.84,0.86,0.86,0.85,0.85,0.85,0.85,0.84,0.84,0.84,0.85,0.85,0.85,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],"segments":[{"start":3.0,"end":6.0,"score":0.8465,"rank_score":0.8333,"severity":1,"objects":[{"label":"FACE_FEMALE","score":0.8387,"severity":1,"box":[159,81,257,176],"time":3.667},{"label":"FACE_FEMALE","score":0.8578,"severity":1,"box":[159,83,257,180],"time":4.0},{"label":"FACE_FEMALE","score":0.85,"severity":1,"box":[154,87,258,189],"time":4.667},{"label":"FACE_FEMALE","score":0.8449,"severity":1,"box":[147,93,260,199],"time":5.333}],"cuts":[],"source":"nudenet/320n","track":0}],"not_assessed":["sexual activity","sex toys"],"coverage":{"frames":30,"longest_gap":0.333},"size":122023,"modified":"2027-01-02T15:26:31.390664+00:00","accessed":"2027-01-02T15:26:31.390567+00:00","changed":"2027-01-02T15:26:31.390664+00:00","md5":"5cbd44a75452e55cfba5e1172f058fce","sha1":"3d9fc2a28ea62f17bb8fe9cfe57872beb6ea1f1e","sha256":"a8c78aba4c89fd4c9bcb0ffb7cbdd39fbe07f25588dd191056ac875a7fe1413e"}',NULL);
INSERT INTO "files" VALUES(10,X'2F6D6E742F657868696269742F62726F6B656E2E6D7034',X'',0,0,X'657868696269742F62726F6B656E2E6D7034',2,1,'1 1798903591391008883 1798903591391008883',0,X'2D711642B726B04401627CA9FBAC32F5C8530FB1903CC4DB02258717921A4881',X'2D711642B726B04401627CA9FBAC32F5C8530FB1903CC4DB02258717921A4881',NULL,'video','error',0,NULL,NULL,0,0,0,NULL,X'80002710800027108000000080989680800000008000271080002710',NULL,0,'',2,'{"kind":"video","status":"error","reason":"named .mp4, but its content is no video that can be read","not_assessed":["sexual activity","sex toys"],"file_type":"mp4","size":1,"modified":"2027-01-02T15:26:31.391009+00:00","accessed":"2027-01-02T15:26:31.390664+00:00","changed":"2027-01-02T15:26:31.391009+00:00","md5":"9dd4e461268c8034f5c8564e155c67a6","sha1":"11f6ad8ec52a2984abaafd7c3b516503785c2072","sha256":"2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"}',NULL);
INSERT INTO "files" VALUES(11,X'2F6D6E742F657868696269742F6E6F74652E747874',X'',0,0,X'657868696269742F6E6F74652E747874',2,1,'102 1798903594122798180 1798903594122798180',1,X'84C415A5BE444B902B8B6C581387340F334FCFA2E7C7B3971CBC72CCBE7B23C1',X'84C415A5BE444B902B8B6C581387340F334FCFA2E7C7B3971CBC72CCBE7B23C1',X'84C415A5BE444B902B8B6C581387340F334FCFA2E7C7B3971CBC72CCBE7B23C1','text','ok',0,0.0003,NULL,0,0,0,NULL,X'8000271080002710800000008098968080002710800027107FFFFFFD',0,0,'',3,'{"kind":"text","status":"ok","flagged":false,"score":0.0003,"size":102,"modified":"2027-01-02T15:26:34.122798+00:00","accessed":"2027-01-02T15:26:31.391009+00:00","changed":"2027-01-02T15:26:34.122798+00:00","md5":"82befb1215b85c4ad1d97eb3fe8d6c44","sha1":"6dd14703934539b4e82488582baea768a4ed06d6","sha256":"84c415a5be444b902b8b6c581387340f334fcfa2e7c7b3971cbc72ccbe7b23c1"}',NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    began TEXT NOT NULL,
    ended TEXT,
    outcome TEXT NOT NULL,  -- finished, interrupted, failed; unfinished while running or if killed
    settings INTEGER NOT NULL REFERENCES shared,
    details TEXT NOT NULL,
    counts TEXT NOT NULL
);
INSERT INTO "runs" VALUES(1,'2027-01-02T15:26:32+00:00','2027-01-02T15:26:34+00:00','finished',1,'{"paths": ["exhibit"], "hash_sets": [{"path": "wanted.txt", "use": "alert", "sha256": "59a76ad5f2126889f88bc17bbb5c381bf40594a2b67e3306a7994ef727f803de", "hashes": 1, "known_categories": ["0"], "left_out": 0, "malformed": 0}], "libraries": {"python": "3.11.7", "av": "18.1.1", "pillow": "13.0.0", "simplejpeg": "1.9.0", "pypdfium2": "5.16.1", "openvino": "2026.5.1", "onnxruntime": "1.32.0"}, "system": "Linux x86_64", "cluster": null, "folder": "/mnt", "moves": {}}','{"read": 7}');
INSERT INTO "runs" VALUES(2,'2027-01-02T15:26:34+00:00','2027-01-02T15:26:34+00:00','finished',1,'{"paths": ["exhibit"], "hash_sets": [{"path": "wanted.txt", "use": "alert", "sha256": "59a76ad5f2126889f88bc17bbb5c381bf40594a2b67e3306a7994ef727f803de", "hashes": 1, "known_categories": ["0"], "left_out": 0, "malformed": 0}], "libraries": {"python": "3.11.7", "av": "18.1.1", "pillow": "13.0.0", "simplejpeg": "1.9.0", "pypdfium2": "5.16.1", "openvino": "2026.5.1", "onnxruntime": "1.32.0"}, "system": "Linux x86_64", "cluster": null, "folder": "/mnt", "moves": {}}','{"unchanged": 4, "replaced": 1, "read": 2, "gone": 1}');
CREATE TABLE shared (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);
INSERT INTO "shared" VALUES(1,'{"depth": 5, "device": "cpu", "effort": "standard", "fps": "12", "models": [{"name": "nudenet/320n", "sha256": "c15d8273adad2d0a92f014cc69ab2d6c311a06777a55545f2c4eb46f51911f0f"}, {"name": "figleaf/text-en", "sha256": "2cd0b78b784ffb05ae9d7bbd6c2204556a09eb32e7fec20e98602a2380eeeb7b"}], "policy": {"rule": "any", "severity": {"FACE_FEMALE": 1, "FACE_MALE": 2}, "text": true, "threshold": null, "thresholds": {}}, "precision": "auto", "runtime": "auto", "version": "0.3.0"}');
INSERT INTO "shared" VALUES(2,'{"calibrated": false, "device": "cpu", "effort": "standard", "fps": 12.0, "models": [{"name": "nudenet/320n", "sha256": "c15d8273adad2d0a92f014cc69ab2d6c311a06777a55545f2c4eb46f51911f0f"}], "policy_sha256": "04fb3298e3b1e43fdde6d3bd107ae247e37ccf8df3faa3ea529adbf0d1b31146", "precision": "bf16", "runtime": "openvino", "version": "0.3.0"}');
INSERT INTO "shared" VALUES(3,'{"calibrated": true, "device": "cpu", "effort": "standard", "fps": null, "models": [{"name": "figleaf/text-en", "sha256": "2cd0b78b784ffb05ae9d7bbd6c2204556a09eb32e7fec20e98602a2380eeeb7b"}], "policy_sha256": "b61c6ff2aded58a60d89cc6499f033eaf3fd5e96f5b2ee89e1ee81f8e45f2a58", "precision": "f32", "runtime": "onnxruntime", "version": "0.3.0"}');
CREATE TABLE sources (location BLOB PRIMARY KEY, is_finished INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "sources" VALUES(X'2F6D6E742F65786869626974',1);
CREATE INDEX files_by_content ON files (content, settings) WHERE content IS NOT NULL;
CREATE INDEX files_by_rank ON files (rank, subject);
CREATE INDEX files_by_subject ON files (subject);
CREATE INDEX decisions_by_subject ON decisions (subject);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('files',11);
COMMIT;

BEGIN TRANSACTION;
CREATE TABLE contexts (context TEXT PRIMARY KEY, machine TEXT NOT NULL);
INSERT INTO "contexts" VALUES('30da9ddf13f3d797b17908ff520e4a6953b295660589c0f9ef05ff86197c59b5','{"architecture": "x86_64", "vendor": "AuthenticAMD", "model_name": "AMD EPYC", "model_id": "25-1", "vectors": "avx2", "L1d": "32K", "L2": "512K", "L3": "32768K", "vector_bits": "256"}');
CREATE TABLE trials (
    context TEXT, size TEXT, candidate TEXT, verdict TEXT NOT NULL, seconds REAL, detail TEXT,
    PRIMARY KEY (context, size, candidate));
INSERT INTO "trials" VALUES('30da9ddf13f3d797b17908ff520e4a6953b295660589c0f9ef05ff86197c59b5','24x8x16 NN','form: outer, transposed: false, rows: 3, cols: 4, pack_a: packed, pack_b: in-place, pack_c: false, fetch_a: none, distance: 0, fetch_b: false, steps: 0, kc: 0, mc: 0, nc: 0, mb: 0, threads_m: 1, threads_n: 1','ok',2.55660714693866411616e-07,'');
INSERT INTO "trials" VALUES('30da9ddf13f3d797b17908ff520e4a6953b295660589c0f9ef05ff86197c59b5','24x8x16 NN','form: outer, transposed: false, rows: 3, cols: 4, pack_a: first-use, pack_b: in-place, pack_c: false, fetch_a: down, distance: 1, fetch_b: false, steps: 0, kc: 0, mc: 0, nc: 0, mb: 0, threads_m: 1, threads_n: 1','ok',2.12147541355616490251e-07,'');
CREATE TABLE winners (
    context TEXT, size TEXT, candidate TEXT NOT NULL, seconds REAL NOT NULL,
    effort REAL NOT NULL, PRIMARY KEY (context, size));
INSERT INTO "winners" VALUES('30da9ddf13f3d797b17908ff520e4a6953b295660589c0f9ef05ff86197c59b5','24x8x16 NN','form: outer, transposed: false, rows: 3, cols: 4, pack_a: in-place, pack_b: in-place, pack_c: false, fetch_a: none, distance: 0, fetch_b: false, steps: 0, kc: 0, mc: 0, nc: 0, mb: 0, threads_m: 1, threads_n: 1',1.60084132753231984372e-07,0.3);
COMMIT;
PRAGMA user_version = 1;

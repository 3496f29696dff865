format: 1
backend: host
fingerprint: b699f2c9c165c2e6
machine:
  L1d: 32K
  L2: 512K
  L3: 32768K
  architecture: x86_64
  model_id: 25-1
  model_name: AMD EPYC
  vector_bits: '256'
  vectors: avx2
  vendor: AuthenticAMD
rows:
- {size: {m: 64, n: 2, k: 96, trans_a: T, trans_b: N, type: i8, type_b: f16}, threads: 1, gflops: 42.501, kernel: {form: dot, transposed: false, rows: 6, cols: 2, pack_a: in-place, pack_b: packed, pack_c: false, fetch_a: none, distance: 0, fetch_b: false, steps: 0, kc: 0, mc: 0, nc: 0, mb: 0, threads_m: 1, threads_n: 1, edge: false}}
- {size: {m: 96, n: 3, k: 200, trans_a: T, trans_b: N, type: bf16}, threads: 1, gflops: 59.914, kernel: {form: dot, transposed: false, rows: 4, cols: 3, pack_a: in-place, pack_b: packed, pack_c: false, fetch_a: none, distance: 0, fetch_b: false, steps: 0, kc: 0, mc: 0, nc: 0, mb: 0, threads_m: 1, threads_n: 1, edge: false}}

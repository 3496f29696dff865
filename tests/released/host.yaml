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
- {size: {m: 24, n: 8, k: 16, trans_a: N, trans_b: N, type: f32}, threads: 1, gflops: 38.38, kernel: {form: outer, transposed: false, rows: 3, cols: 4, pack_a: in-place, pack_b: in-place, pack_c: false, fetch_a: none, distance: 0, fetch_b: false, steps: 0, kc: 0, mc: 0, nc: 0, mb: 0, threads_m: 1, threads_n: 1}}

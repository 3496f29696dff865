backend: cuda
summary: This machine's NVIDIA GPU, as a library that picks the fastest kernel for each size
stages: [search, merge, build, verify, benchmark]
policy: forced # as for host
workload: llm-decode-bf16

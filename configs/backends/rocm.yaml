aliases: [hip, amd]
words: [HIP, ROCM]
toolkit: rocm
components: [hipcc, runtime_header]
language: HIP
architectures: [gfx908, gfx90a]
packages: [HIP, hipBLAS, rocBLAS, ROCm]

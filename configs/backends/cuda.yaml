aliases: [nvidia]
words: [CUDA]
toolkit: cuda
components: [nvcc, runtime_header]
language: CUDA
architectures: [75, 80, 90]
packages: [CUDA, CUDAToolkit, CUDNN, NCCL]

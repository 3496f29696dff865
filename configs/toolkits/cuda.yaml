title: CUDA
vendor: nvidia
install: >-
  Install NVIDIA's CUDA toolkit, or its wheels with
  `pip install "cuda-toolkit[nvcc,nvvm,crt,cudart,cccl]"`, or name a root in CUDA_HOME.
least_drivers: {11: 450, 12: 525, 13: 580} # from the release notes, on minor version compatibility
install_older: >-
  Update NVIDIA's driver, or get CUDA {version}. Its libraries come with
  `pip install "cuda-toolkit[cublas,cudart]=={version}.*"`. Those wheels have no nvcc, which comes
  with NVIDIA's installer or with `conda install -c conda-forge cuda-toolkit={version}`.
variables: [CUDA_HOME, CUDA_PATH]
program: nvcc
roots:
  - "{conda}"
  - /usr/local/cuda
  - /usr/local/cuda-*
  - /opt/cuda
  - "{site}/nvidia/cu[0-9]*" # the wheels, from CUDA 13 on
  - "{site}/nvidia" # earlier wheels have a folder for each component, and no nvcc
  - /usr
markers: [nvcc, runtime_header, cudart, cublaslt_header]
components:
  nvcc: [bin/nvcc]
  runtime_header:
    - include/cuda_runtime.h
    - targets/*/include/cuda_runtime.h
    - cuda_runtime/include/cuda_runtime.h
  cudart:
    - lib*/libcudart.so*
    - targets/*/lib/libcudart.so*
    - lib/*-linux-gnu/libcudart.so*
    - cuda_runtime/lib/libcudart.so*
  cublas:
    - lib*/libcublas.so*
    - targets/*/lib/libcublas.so*
    - lib/*-linux-gnu/libcublas.so*
    - cublas/lib/libcublas.so*
  cublaslt:
    - lib*/libcublasLt.so*
    - targets/*/lib/libcublasLt.so*
    - lib/*-linux-gnu/libcublasLt.so*
    - cublas/lib/libcublasLt.so*
  cublaslt_header:
    - include/cublasLt.h
    - targets/*/include/cublasLt.h
    - cublas/include/cublasLt.h
  # These two are separate downloads, and their wheels lie beside the toolkit's folder.
  cudnn:
    - lib*/libcudnn.so*
    - lib/*-linux-gnu/libcudnn.so*
    - cudnn/lib/libcudnn.so*
    - ../cudnn/lib/libcudnn.so*
  nccl:
    - lib*/libnccl.so*
    - lib/*-linux-gnu/libnccl.so*
    - nccl/lib/libnccl.so*
    - ../nccl/lib/libnccl.so*
version_files:
  # CUDART_VERSION is major * 1000 + minor * 10.
  include/cuda_runtime_api.h: &cudart '#define CUDART_VERSION\s+(\d+)(\d\d)\d\b'
  targets/*/include/cuda_runtime_api.h: *cudart
  cuda_runtime/include/cuda_runtime_api.h: *cudart
  conda-meta/cuda-version-*.json: '^cuda-version-(\d+)\.(\d+)'

# How to get what a project may lack, by the name of its package, library, component or language.
c: "Install GCC or Clang. On Debian: apt install gcc libc6-dev"
cxx: "Install GCC or Clang. On Debian: apt install g++"
cuda: >-
  Give --backend cuda, and check that nvcc supports your C++ compiler. To build without a GPU, give
  --backend cpu.
hip: >-
  Give --backend rocm, and check that hipcc compiles a file by itself. To build without a GPU, give
  --backend cpu.
python: &python "Install Python's headers and library. On Debian: apt install python3-dev"
python3: *python
protobuf: "On Debian: apt install libprotobuf-dev protobuf-compiler"
dw: "On Debian: apt install libdw-dev"
zlib: "On Debian: apt install zlib1g-dev"
boost: "On Debian: apt install libboost-all-dev"
gtest: "On Debian: apt install libgtest-dev"
gflags: "On Debian: apt install libgflags-dev"
blas: &blas "On Debian: apt install libopenblas-dev"
lapack: *blas
swig: "On Debian: apt install swig"
mpi: "On Debian: apt install libopenmpi-dev"
openmp: "For Clang on Debian: apt install libomp-dev"
opencl: "On Debian: apt install ocl-icd-opencl-dev"
vulkan: "On Debian: apt install libvulkan-dev glslc"
cublas: &cuda Install the whole CUDA toolkit; nvcc alone does not bring this part.
cublaslt: *cuda
curand: *cuda
nvrtc: *cuda
cuda_driver: Install the CUDA toolkit's stub of libcuda, or NVIDIA's driver.
cudnn: Install cuDNN with its headers. It is a download apart from the CUDA toolkit.
nccl: Install NCCL with its headers. It is a download apart from the CUDA toolkit.
hipblas: &rocm Install ROCm's math libraries with their headers.
rocblas: *rocm
mkl: &oneapi Install Intel's oneAPI Base Toolkit, and build under `env.run --vendor oneapi -- ...`.
dnnl: *oneapi
sycl: *oneapi
inteldpcpp: *oneapi
intelsycl: *oneapi

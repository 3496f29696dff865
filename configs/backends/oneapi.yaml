aliases: [sycl, intel, intelcpu]
words: [SYCL, ONEAPI, DPCPP, INTELCPU]
toolkit: oneapi
compiler: icpx
compiler_says: Intel
packages: [IntelSYCL, IntelDPCPP, SYCL]

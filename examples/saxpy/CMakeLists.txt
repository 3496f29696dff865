# y = a * x + y, on the CPU, CUDA or HIP. It needs no profile, as its names are conventional.
#
#   invoke build.run --source examples/saxpy --backend auto
cmake_minimum_required(VERSION 3.21)
project(Saxpy CXX)
include(CMakeDependentOption)

option(SAXPY_CUDA "Compute with CUDA" OFF)
option(SAXPY_HIP "Compute with HIP" OFF)
option(SAXPY_SYCL "Link oneAPI's SYCL runtime, and compute on the CPU" OFF)
option(SAXPY_BANG "Link Cambricon's runtime, and compute on the CPU" OFF)
option(SAXPY_KUNLUN "Link Kunlun's runtime, and compute on the CPU" OFF)
option(SAXPY_BUILD_TESTS "Build the test" OFF)
cmake_dependent_option(SAXPY_OPENMP "Use every core" OFF "NOT SAXPY_CUDA;NOT SAXPY_HIP" OFF)

if(SAXPY_CUDA AND SAXPY_HIP)
  message(FATAL_ERROR "Choose one of SAXPY_CUDA and SAXPY_HIP.")
elseif(SAXPY_CUDA)
  enable_language(CUDA)
  add_library(saxpy saxpy.cu)
elseif(SAXPY_HIP)
  enable_language(HIP)
  add_library(saxpy saxpy.hip)
else()
  add_library(saxpy saxpy.cc)
endif()

if(SAXPY_OPENMP)
  find_package(OpenMP REQUIRED)
  target_link_libraries(saxpy PRIVATE OpenMP::OpenMP_CXX)
endif()

function(link_sdk root library)
  find_library(SAXPY_LIBRARY_${library} ${library} REQUIRED
    HINTS "${${root}}" ENV ${root} PATH_SUFFIXES lib64 lib so compiler/latest/lib)
  target_link_libraries(saxpy PRIVATE "${SAXPY_LIBRARY_${library}}")
endfunction()

if(SAXPY_SYCL)
  link_sdk(ONEAPI_ROOT sycl)
endif()
if(SAXPY_BANG)
  link_sdk(NEUWARE_HOME cnrt)
endif()
if(SAXPY_KUNLUN)
  link_sdk(KUNLUN_HOME xpurt)
endif()

install(TARGETS saxpy)
install(FILES saxpy.h TYPE INCLUDE)

if(SAXPY_BUILD_TESTS)
  enable_testing()
  add_executable(check check.cc)
  target_link_libraries(check PRIVATE saxpy)
  add_test(NAME saxpy COMMAND check)
  set_tests_properties(saxpy PROPERTIES SKIP_RETURN_CODE 77)
endif()

# Looks for the CUDA toolkit and cuDNN. Sluice builds without them, and then compiles only for the CPU.

option(SLUICE_CUDA "Support --target cuda if the toolkit is installed" ON)

# Only headers are needed to build: the libraries are opened when they are used.
find_path(SLUICE_CUDA_ROOT nvvm/libdevice/libdevice.10.bc HINTS ENV CUDA_HOME PATHS /usr/local/cuda
          DOC "Where the CUDA toolkit is installed")
find_path(SLUICE_CUDNN_INCLUDE cudnn_graph.h HINTS ${SLUICE_CUDA_ROOT}/include DOC "Where cuDNN 9 has its headers")

if(SLUICE_CUDA AND SLUICE_CUDA_ROOT AND SLUICE_CUDNN_INCLUDE AND EXISTS ${SLUICE_CUDA_ROOT}/include/cublasLt.h)
  set(SLUICE_CUDA_FOUND_ROOT ${SLUICE_CUDA_ROOT})
  add_library(SluiceCudaHeaders INTERFACE)
  target_include_directories(SluiceCudaHeaders SYSTEM INTERFACE ${SLUICE_CUDA_ROOT}/include ${SLUICE_CUDNN_INCLUDE})
  message(STATUS "Using the CUDA toolkit in ${SLUICE_CUDA_ROOT}")
else()
  message(STATUS "Building without CUDA")
endif()

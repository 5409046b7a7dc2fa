# Libraries with the names of NVIDIA's, for tests on a machine without a GPU. They are never installed.
function(stand_in target name version)
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC SluiceCudaHeaders)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
endfunction()

stand_in(StandInDriver cuda 1
  Device.cpp Driver.cpp Elements.cpp ptx/Control.cpp ptx/Decoder.cpp ptx/Integers.cpp ptx/Machine.cpp ptx/Memory.cpp
  ptx/Parser.cpp ptx/Reals.cpp)
set_property(SOURCE ptx/Reals.cpp PROPERTY COMPILE_OPTIONS -frounding-math -ffp-contract=off)

stand_in(StandInCudnn cudnn 9 Cudnn.cpp CudnnDescriptors.cpp CudnnOperations.cpp)
target_link_libraries(StandInCudnn PRIVATE StandInDriver)

file(STRINGS ${SLUICE_CUDA_ROOT}/include/cublas_api.h cublas_major REGEX "#define CUBLAS_VER_MAJOR")
string(REGEX MATCH "[0-9]+" cublas_major "${cublas_major}")
stand_in(StandInCublas cublasLt ${cublas_major} CublasLt.cpp)
target_link_libraries(StandInCublas PRIVATE StandInDriver)

sluice_library(SluiceCuda
  SOURCES Columns.cpp EmitPtx.cpp Frame.cpp Generate.cpp Kernel.cpp Libraries.cpp LowerToNVVM.cpp Nvrtc.cpp
          Operands.cpp Rows.cpp Scan.cpp Scatter.cpp Sweep.cpp Tiles.cpp Tiling.cpp Toolkit.cpp Transposing.cpp
  LINKS SluiceCpu ${CMAKE_DL_LIBS})
sluice_passes(SluiceCuda Cuda)
set(kernels Lists.cu Random.cu Scan.cu Sort.cu)
list(TRANSFORM kernels PREPEND ${PROJECT_SOURCE_DIR}/runtime/cuda/kernels/)
sluice_embed(SluiceCuda Nvrtc.cpp ${kernels} ${PROJECT_SOURCE_DIR}/runtime/cuda/kernels/Shapes.h)
set_property(SOURCE Toolkit.cpp PROPERTY COMPILE_DEFINITIONS SLUICE_CUDA_ROOT="${SLUICE_CUDA_FOUND_ROOT}")

sluice_library(SluiceEmit
  SOURCES Cleanup.cpp Complex.cpp Emitter.cpp Folding.cpp Lists.cpp Numerics.cpp Size.cpp SizeBounds.cpp Tensor.cpp Windows.cpp
  LINKS SluiceInterpret)

sluice_library(SluiceEmit SOURCES Cleanup.cpp Complex.cpp Emitter.cpp Folding.cpp Size.cpp Tensor.cpp LINKS SluiceInterpret)

sluice_library(SluiceEmit SOURCES Cleanup.cpp Emitter.cpp Folding.cpp Size.cpp Tensor.cpp LINKS SluiceInterpret)

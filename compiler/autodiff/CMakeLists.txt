sluice_library(SluiceAutodiff SOURCES Differentiate.cpp Rules.cpp LINKS SluiceEmit)
sluice_passes(SluiceAutodiff Autodiff)

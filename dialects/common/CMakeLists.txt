sluice_library(SluiceCommon SOURCES ElementTypes.cpp Interface.cpp Weights.cpp LINKS SluiceHeaders)

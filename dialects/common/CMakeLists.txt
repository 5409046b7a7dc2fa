sluice_library(SluiceCommon SOURCES ElementTypes.cpp Interface.cpp Printable.cpp Weights.cpp LINKS SluiceHeaders)

sluice_library(SluiceCommon SOURCES Box.cpp ElementTypes.cpp Interface.cpp Weights.cpp LINKS SluiceHeaders)

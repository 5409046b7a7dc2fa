sluice_library(SluiceCommon SOURCES ElementTypes.cpp Interface.cpp Printable.cpp Usage.cpp Weights.cpp
  LINKS SluiceHeaders)

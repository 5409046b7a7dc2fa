sluice_library(SluiceRegistry
  SOURCES Registry.cpp
  LINKS
    SluiceCommon
)

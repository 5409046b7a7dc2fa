sluice_library(SluiceOrder
  SOURCES Grouping.cpp Liveness.cpp OrderEffects.cpp Paths.cpp Predicates.cpp Races.cpp Regions.cpp Structure.cpp
  LINKS SluiceGraphPasses)
sluice_passes(SluiceOrder Order)

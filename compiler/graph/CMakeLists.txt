sluice_library(SluiceGraphPasses
  SOURCES BindCheckpoint.cpp FeedShapes.cpp Flatten.cpp FreezeVariables.cpp NodeOrder.cpp Prune.cpp TensorLookup.cpp
          Variables.cpp
  LINKS SluiceGraph)
sluice_passes(SluiceGraphPasses Graph)

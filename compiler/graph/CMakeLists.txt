sluice_library(SluiceGraphPasses
  SOURCES BindCheckpoint.cpp CarryState.cpp CutChecks.cpp Effects.cpp FeedShapes.cpp Flatten.cpp Frames.cpp
          FreezeVariables.cpp FunctionalOps.cpp Inliner.cpp NodeOrder.cpp Prune.cpp TensorLookup.cpp Variables.cpp
          Tables.cpp WarnAboutState.cpp
  LINKS SluiceGraph SluiceRuntime)
sluice_passes(SluiceGraphPasses Graph)

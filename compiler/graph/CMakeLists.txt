sluice_library(SluiceGraphPasses
  SOURCES BindCheckpoint.cpp CarryState.cpp CheckFileAccess.cpp CutChecks.cpp Effects.cpp FeedShapes.cpp Flatten.cpp Frames.cpp
          FreezeVariables.cpp FunctionalOps.cpp Gradients.cpp Inliner.cpp NamedTensors.cpp NodeBuilder.cpp NodeOrder.cpp
          Optimizer.cpp Partitions.cpp Pipelines.cpp Prune.cpp Tables.cpp TensorLookup.cpp Trainable.cpp Training.cpp Variables.cpp
          TextSources.cpp WarnAboutState.cpp
  LINKS SluiceGraph SluiceRuntime)
sluice_passes(SluiceGraphPasses Graph)

sluice_library(SluiceGraphPasses
  SOURCES BindCheckpoint.cpp CarryState.cpp CheckFileAccess.cpp CustomGradients.cpp CutChecks.cpp Effects.cpp
          FeedShapes.cpp Flatten.cpp Frames.cpp FreezeVariables.cpp FunctionalOps.cpp GradientFunctions.cpp
          Gradients.cpp Implementations.cpp Inliner.cpp NamedTensors.cpp NodeBuilder.cpp NodeOrder.cpp Optimizer.cpp
          Partitions.cpp Pipelines.cpp Prune.cpp ShareBuffers.cpp Tables.cpp TensorLookup.cpp TextSources.cpp
          Trainable.cpp Training.cpp TrainingMode.cpp Variables.cpp WarnAboutState.cpp
  LINKS SluiceGraph SluiceRuntime)
sluice_passes(SluiceGraphPasses Graph)

sluice_library(SluiceOptimize
  SOURCES FoldIntoWeights.cpp ForwardVariables.cpp HoistInvariants.cpp PackOperands.cpp Rewriting.cpp
          ShareEqualOps.cpp Simplify.cpp
  LINKS SluiceEmit)
sluice_passes(SluiceOptimize Optimize)

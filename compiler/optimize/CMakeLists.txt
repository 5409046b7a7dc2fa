sluice_library(SluiceOptimize
  SOURCES ChooseRoutines.cpp Contractions.cpp
          FoldIntoWeights.cpp ForwardVariables.cpp HoistInvariants.cpp HoistProducts.cpp MergeProducts.cpp
          PackOperands.cpp PairFactors.cpp RecycleStrings.cpp Rewriting.cpp ShareEqualOps.cpp Simplify.cpp SinkTransposes.cpp
          SplitSpreadConvs.cpp Winograd.cpp
  LINKS SluiceEmit)
sluice_passes(SluiceOptimize Optimize)

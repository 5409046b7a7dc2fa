sluice_library(SluiceDistribute
  SOURCES BatchAxes.cpp Checks.cpp Costs.cpp Dependence.cpp DeviceName.cpp Exchanges.cpp Groups.cpp Layouts.cpp Needs.cpp
          Place.cpp Placer.cpp PlanBatches.cpp Rounds.cpp RowFlow.cpp RowFlowOfSizes.cpp RowFlowOfTensors.cpp
          Shards.cpp SplitBatch.cpp SplitRanks.cpp Stages.cpp Timeline.cpp Tokens.cpp
          VerifyTransfers.cpp
  LINKS SluiceEmit)
sluice_passes(SluiceDistribute Distribute)

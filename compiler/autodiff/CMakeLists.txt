sluice_library(SluiceAutodiff
  SOURCES Activity.cpp CallRules.cpp Cotangents.cpp Differentiate.cpp ListRules.cpp NamedRules.cpp Replay.cpp Reverse.cpp
          Rules.cpp
  LINKS SluiceEmit)
sluice_passes(SluiceAutodiff Autodiff)

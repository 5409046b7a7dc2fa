sluice_library(SluiceCodegen
  SOURCES Accounting.cpp Approximations.cpp Code.cpp Evaluator.cpp Functions.cpp Lanes.cpp LongSum.cpp
  LINKS SluiceExec)

sluice_library(SluiceInterpret
  SOURCES Elements.cpp Evaluate.cpp HostTensor.cpp InterpretedModel.cpp Interpreter.cpp Winograd.cpp
  LINKS SluicePrim SluiceRuntime)

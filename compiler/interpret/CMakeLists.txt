sluice_library(SluiceInterpret SOURCES Elements.cpp Evaluate.cpp HostTensor.cpp Interpreter.cpp Winograd.cpp
               LINKS SluicePrim SluiceRuntime)

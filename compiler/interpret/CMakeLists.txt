sluice_library(SluiceInterpret SOURCES Elements.cpp Evaluate.cpp HostTensor.cpp Interpreter.cpp
               LINKS SluicePrim SluiceRuntime)

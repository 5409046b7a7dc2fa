sluice_library(SluiceCpu
  SOURCES Backend.cpp Code.cpp Contraction.cpp Depthwise.cpp Entries.cpp Evaluator.cpp Functions.cpp Generate.cpp
          Kernel.cpp Lanes.cpp LoopKernels.cpp LowerToLLVM.cpp Parts.cpp Program.cpp RowKernel.cpp Target.cpp
  LINKS SluiceExec)
sluice_passes(SluiceCpu Cpu)

sluice_library(SluiceCpu
  SOURCES Accounting.cpp Approximations.cpp Backend.cpp Blocks.cpp ChainKernel.cpp Code.cpp Depthwise.cpp Entries.cpp Evaluator.cpp
          Functions.cpp Generate.cpp Kernel.cpp Lanes.cpp Launcher.cpp LoopKernels.cpp LowerToLLVM.cpp Parts.cpp
          Product.cpp Program.cpp RowKernel.cpp SideBySide.cpp Target.cpp Tiles.cpp Transposing.cpp WinogradKernel.cpp
  LINKS SluiceExec)
sluice_passes(SluiceCpu Cpu)

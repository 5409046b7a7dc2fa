sluice_library(SluiceCpu
  SOURCES Backend.cpp Blocks.cpp ChainKernel.cpp Depthwise.cpp Entries.cpp Generate.cpp Kernel.cpp
          Launcher.cpp LoopKernels.cpp LowerToLLVM.cpp Parts.cpp PatchRange.cpp Product.cpp Program.cpp RowKernel.cpp SideBySide.cpp
          Target.cpp Tiles.cpp Transposing.cpp WinogradKernel.cpp
  LINKS SluiceCodegen)
sluice_passes(SluiceCpu Cpu)

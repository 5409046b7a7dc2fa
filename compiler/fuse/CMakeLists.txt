sluice_library(SluiceFuse SOURCES Fuse.cpp Group.cpp JoinKernels.cpp LINKS SluiceEmit)
sluice_passes(SluiceFuse Fuse)

sluice_library(SluiceFuse SOURCES Fuse.cpp Group.cpp LINKS SluiceEmit)
sluice_passes(SluiceFuse Fuse)

sluice_library(SluicePartition SOURCES Partition.cpp Placement.cpp LINKS SluiceEmit)
sluice_passes(SluicePartition Partition)

sluice_library(SluiceSchedule SOURCES ArenaPlan.cpp AssignBuffers.cpp KernelTable.cpp OrderKernels.cpp Storage.cpp
               LINKS SluiceExec)
sluice_passes(SluiceSchedule Schedule)

sluice_library(SluiceSchedule
  SOURCES ArenaPlan.cpp AssignBuffers.cpp DeferChecks.cpp Dependencies.cpp DynamicArena.cpp EntryConverter.cpp
          FindStrands.cpp KernelTable.cpp Lifetimes.cpp OrderKernels.cpp Storage.cpp
  LINKS SluiceExec)
sluice_passes(SluiceSchedule Schedule)

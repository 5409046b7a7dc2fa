sluice_library(SluicePrim SOURCES Functions.cpp PrimOps.cpp Routines.cpp Sizes.cpp Verifiers.cpp Winograd.cpp LINKS SluiceCommon)
sluice_dialect(SluicePrim Prim)

sluice_library(SluicePrim SOURCES Functions.cpp PrimOps.cpp Sizes.cpp Verifiers.cpp Winograd.cpp LINKS SluiceCommon)
sluice_dialect(SluicePrim Prim)

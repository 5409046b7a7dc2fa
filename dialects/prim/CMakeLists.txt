sluice_library(SluicePrim SOURCES Functions.cpp PrimOps.cpp Sizes.cpp Verifiers.cpp LINKS SluiceCommon)
sluice_dialect(SluicePrim Prim)

sluice_library(SluicePrim LINKS SluiceCommon)
sluice_dialect(SluicePrim Prim)

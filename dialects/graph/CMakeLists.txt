sluice_library(SluiceGraph LINKS SluiceCommon)
sluice_dialect(SluiceGraph Graph)
sluice_embed(SluiceGraph Signatures.cpp ${CMAKE_CURRENT_SOURCE_DIR}/signatures.txt
             ${CMAKE_CURRENT_SOURCE_DIR}/own_signatures.txt)

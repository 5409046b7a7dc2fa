sluice_library(SluiceGraph SOURCES DataTypes.cpp GraphOps.cpp Nodes.cpp Signatures.cpp Syntax.cpp Verifiers.cpp
               LINKS SluiceCommon)
sluice_dialect(SluiceGraph Graph)
sluice_embed(SluiceGraph Signatures.cpp ${CMAKE_CURRENT_SOURCE_DIR}/signatures.txt)

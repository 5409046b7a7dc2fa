sluice_library(SluiceLower
  SOURCES Convolutions.cpp Einsum.cpp Elementwise.cpp Images.cpp Indexing.cpp Lower.cpp Movement.cpp Node.cpp
          Normalization.cpp OpTable.cpp Products.cpp Reductions.cpp Shapes.cpp StridedSlice.cpp Windows.cpp
  LINKS SluiceEmit SluiceGraph)
sluice_passes(SluiceLower Lower)

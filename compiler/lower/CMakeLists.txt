sluice_library(SluiceLower
  SOURCES ControlFlow.cpp Entry.cpp Facts.cpp Form.cpp Lower.cpp Node.cpp OpList.cpp OpTable.cpp Program.cpp State.cpp
          ops/Convolutions.cpp ops/Einsum.cpp ops/Elementwise.cpp ops/Files.cpp ops/Gradients.cpp ops/Images.cpp
          ops/Indexing.cpp ops/Lists.cpp ops/Movement.cpp ops/Normalization.cpp ops/Optimizers.cpp ops/Pools.cpp
          ops/Products.cpp ops/Random.cpp ops/Reductions.cpp ops/Sequences.cpp ops/Shapes.cpp ops/StridedSlice.cpp
          ops/Strings.cpp ops/Tables.cpp ops/TensorArrays.cpp ops/TensorLists.cpp ops/Variables.cpp ops/Windows.cpp
  LINKS SluiceEmit SluiceGraphPasses)
sluice_passes(SluiceLower Lower)
